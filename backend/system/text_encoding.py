"""Decode the text files that users supply."""

lazy import chardet

# Unicode, and the code pages in which Excel saves CSV for Western European, Cyrillic and East Asian locales.
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "cp1252", "cp1251", "cp932", "cp949", "gb18030")


def decode_text(data: bytes) -> str:
    """Decode `data` in its detected encoding, without a byte order mark. Undecodable bytes become U+FFFD."""
    encoding = chardet.detect(data, max_bytes=len(data) + 1, include_encodings=_ENCODINGS)["encoding"]
    return data.decode(encoding or "utf-8", "replace")
