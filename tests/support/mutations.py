"""Seeded random mutations of JSON documents and byte strings, for fuzz tests."""

import copy

# Seeds select from these lists by index, so reordering them changes every test input.
EDGE_CASE_STRINGS = [
    *("", " ", "\0", "é😀", "a\nb", "-1", "{{", "{{x}}", "${", "${X}", "(", "[", "*", "**"),
    *("~", "~nobody", "..", "/", "../..", "a" * 5000, "9" * 30, "1e999", "nan"),
    *("http://[", "a.b[", "0001-01-01T00:00:00", "file://", "'", "<<"),
]
EDGE_CASE_VALUES = [
    *(None, True, False, 0, -1, 1.5, 1e308, 2**63, 2**64 - 1, -(2**63)),
    *([], {}, [None], [[]], [{}], {"": None}),
    *EDGE_CASE_STRINGS,
]
SYNTAX_BYTES = [
    *(b"\0", b"\xff", b"\n", b"\r", b"\t", b'"', b"'", b"\\", b"{", b"}", b"[", b"]", b":", b",", b"\xef\xbb\xbf"),
    *(b"- ", b"? ", b"&a ", b"*a", b"<<: ", b"!!", b"---\n", b"|", b"#", b"%", b"\\ud800", b"\xe2\x80\xa8", b"  "),
]
# "replace" is repeated to give it more weight.
_OPERATIONS = ("delete", "swap", "wrap", "insert_donor", "insert_other", "replace", "replace", "replace")


def iter_slots(value):
    """Yield the container and the key or index of every value that is nested in `value`."""
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from iter_slots(value[key])


def mutate_document(rng, document, donors=None):
    """Return a copy of the JSON `document` with values deleted, duplicated, swapped or changed to another type.

    `rng` is a `random.Random`. `donors` are slots to copy values from; the default is those of `document`.
    """
    document = copy.deepcopy(document)
    for _ in range(rng.choice([1, 1, 2, 4])):
        slots = list(iter_slots(document))
        if not slots:
            break
        container, key = rng.choice(slots)
        donor_container, donor_key = rng.choice(donors or slots)
        donor_value = copy.deepcopy(donor_container[donor_key])
        match rng.choice(_OPERATIONS):
            case "delete":
                del container[key]
            case "swap":
                container[key] = donor_value
            case "wrap":
                container[key] = [container[key]]
            case "insert_donor" if isinstance(container, list):
                container.insert(key, donor_value)
            case "insert_donor":
                container[str(donor_key)] = donor_value
            case "insert_other" if isinstance(container, list):
                container.insert(key, copy.deepcopy(rng.choice(container)))
            case "insert_other":
                container[str(donor_key)] = copy.deepcopy(rng.choice(EDGE_CASE_VALUES))
            case _:
                container[key] = copy.deepcopy(rng.choice(EDGE_CASE_VALUES))
    return document


def mutate_bytes(rng, data):
    """Corrupt `data` at an offset that `rng` selects, as a failed copy, a crash or two concurrent writers would."""
    random_offset = rng.randrange(len(data) + 1)
    line_start = data.rfind(b"\n", 0, rng.randrange(len(data) + 1)) + 1
    start = rng.choice([random_offset, line_start])
    end = min(start + rng.choice([1, 2, 16, 200, 4096]), len(data))
    prefix = data[:start]
    middle = data[start:end]
    suffix = data[end:]
    return rng.choice(
        [
            prefix,
            prefix + suffix,
            prefix + bytes(len(middle)) + suffix,
            prefix + rng.randbytes(len(middle)) + suffix,
            prefix + middle * 2 + suffix,
            prefix + rng.choice(SYNTAX_BYTES) * rng.choice([1, 1, 2000]) + middle + suffix,
        ]
    )
