"""The client's generated types and the bundler that inlines its ES modules."""

import subprocess

import pytest
from support.requirements import require_program

from trace_evals.report.page.bundler import BundleError, bundle_modules
from trace_evals.report.page.client_types import DECLARATIONS_PATH, generate_declarations


def test_type_declarations_match_the_models():
    assert DECLARATIONS_PATH.read_text(encoding="utf-8") == generate_declarations(), "run make docs"


def test_bundle_evaluates_each_module_once_in_its_own_scope():
    sources = {
        "main.js": (
            'import { describe } from "./views/view.js";\n'
            'import {\n  value,\n} from "./data.js";\n'
            'const name = "main";\n'
            "console.log(name, value, describe());\n"
        ),
        "views/view.js": (
            'import { value } from "../data.js";\n'
            'const name = "view";\n'
            "/**\n * Removed from the bundle.\n */\n"
            "export function describe() { return `${name}:${value}`; }\n"
        ),
        "data.js": 'console.log("data");\nexport const value = await Promise.resolve(1);\n',
    }
    script = bundle_modules("main.js", sources.__getitem__)
    command = [require_program("node"), "--input-type=module"]
    result = subprocess.run(command, input=script, capture_output=True, text=True, check=True)
    assert result.stdout == "data\nmain 1 view:1\n"
    assert "Removed" not in script


@pytest.mark.parametrize(
    "statement",
    [
        "export let count = 0;",
        "export default 1;",
        'import * as other from "./other.js";',
        'import { a as b } from "./other.js";',
        'import { a } from "package";',
    ],
)
def test_unsupported_module_syntax_is_rejected(statement):
    with pytest.raises(BundleError, match=r"main\.js: unsupported statement"):
        bundle_modules("main.js", lambda _: f"{statement}\n")


def test_import_cycle_is_rejected():
    sources = {"a.js": 'import { b } from "./b.js";\n', "b.js": 'import { a } from "./a.js";\n'}
    with pytest.raises(BundleError, match="import cycle"):
        bundle_modules("a.js", sources.__getitem__)
