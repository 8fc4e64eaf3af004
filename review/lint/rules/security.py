"""Rules for secrets, insecure settings and hardcoded addresses on the added lines of any text file."""

import re
from collections import Counter
from collections.abc import Iterator
from ipaddress import AddressValueError, IPv4Address

from ...models.signal import Severity, Signal
from ...vcs.file_types import get_suffix, is_dependency_file, is_documentation_file, is_lock_file
from ..file_view import FileVersion, FileView, subtract_matching
from ..secrets import PRIVATE_KEY_HEADER, find_secrets

MAX_SIGNALS_PER_KIND = 3
_ASSIGN = r"""["']?\s{0,8}(?:=|:|:=)\s{0,8}["']?"""
_INSECURE_SETTINGS = {
    "tls_verification_disabled": re.compile(
        rf"(?i:\b(?:verify|verify_?ssl|ssl_?verify|tls_?verify|check_hostname|rejectUnauthorized|strict-?ssl"
        rf"|validate_certs){_ASSIGN}(?:false|no)\b"
        rf"|insecure_?-?skip_?-?(?:tls-?_?)?verify{_ASSIGN}true|sslmode=disable)"
        rf"|NODE_TLS_REJECT_UNAUTHORIZED\]?{_ASSIGN}0|_create_unverified_context|=\s{{0,8}}(?:ssl\.)?CERT_NONE\b"
        r"|danger_accept_invalid_\w+\(true|--no-check-certificate"
        r"|\bcurl\b[^|;&]{0,200} (?:-[a-zA-Z]{0,5}k\b|--insecure)"
    ),
    "excessive_permissions": re.compile(
        r"\bchmod (?:-\w+ )?(?:0?(?:777|666)|[ao]\+r?w|a\+rwx)"
        r"|(?i:chmod(?:Sync)?|from_mode)\(.{0,200}\b0o?(?:777|666)\b"
        rf"|\b(?:privileged|allowPrivilegeEscalation|hostPID|hostNetwork){_ASSIGN}[Tt]rue|--privileged\b|\bwrite-all\b"
        rf"""|\b(?:Action|Principal|actions){_ASSIGN}\[?\s?["']?\*["']|\bpublic-read-write\b|NOPASSWD:\s?ALL"""
        r"|\bGRANT ALL\b"
    ),
    "protection_disabled": re.compile(
        r"@csrf_exempt\b|\bcsrf_exempt\(|csrf\(\)\.disable|skip_before_action :verify_authenticity"
        rf"|(?i:(?:csrf\w{{0,20}}|cookie_(?:secure|httponly)|httponly|autoescape|contentSecurityPolicy|webSecurity"
        rf"|contextIsolation|verify_signature|secure_ssl_redirect){_ASSIGN}false\b"
        rf"""|(?:allow[-_]origins?|allowed_(?:hosts|origins))["']?\s{{0,8}}[=:,]\s{{0,8}}\[?["']?\*(?!\.)"""
        r"""|\borigins?["']?\s{0,8}[=:]\s{0,8}\[?["']\*["']"""
        rf"|(?:origin_allow_all|allow_all_origins){_ASSIGN}true)"
        r"|\bsetenforce 0|(?:seccomp|apparmor)[=:]unconfined|StrictHostKeyChecking[= ]no|InsecureIgnoreHostKey\("
    ),
    "debug_enabled": re.compile(
        rf"\b(?:(?:[A-Z]+_)?DEBUG{_ASSIGN}(?:True|true|1)\b|app\.debug = True)"
        rf"|\b(?:run|FastAPI)\(.{{0,200}}\bdebug=True"
        r"""|(?:^|[{,])\s{0,40}"?debug"?\s?[:=] ?true\b|\bgin\.DebugMode\b"""
    ),
}
# Matches every line that a pattern in `_INSECURE_SETTINGS` matches, and is much cheaper.
_SETTING_PREFILTER = re.compile(
    r"false|true|no\b|none|disable|unauthorized|unverified|certificate|curl|mod|privileged|write|\*|nopasswd|grant"
    r"|csrf|authenticity|setenforce|unconfined|hostkey|debug"
)
_EMAIL_DOMAIN = re.compile(
    r"(?<![\w.+:/%\\-])(?!git@|no-?reply@)[\w.+-]{1,64}+@((?:[a-zA-Z][\w-]{0,62}+\.){1,5}[a-z]{2,10})\b"
)
_NON_MAIL_DOMAIN = re.compile(r"(?:^|\.)(?:example(?:\.\w+)?|test|invalid|local(?:host)?|noreply\..*|png|js|ts|json)$")
_IPV4_ADDRESS = re.compile(r"(?<![\w.=-])(?<![a-zA-Z]/)(?:\d{1,3}\.){3}\d{1,3}(?![\w-]|\.\d)")
_RESERVED_IP_PREFIXES = ("192.0.2.", "198.51.100.", "203.0.113.", "255.")
_SEVERITY_AND_SUMMARY: dict[str, tuple[Severity, str]] = {
    "private_key": ("critical", "A private key was added"),
    "hardcoded_secret": ("high", "A secret is written into the file"),
    "credential_in_url": ("high", "An address holds a password"),
    "tls_verification_disabled": ("high", "Certificates are no longer checked"),
    "excessive_permissions": ("high", "Very wide permissions are granted"),
    "protection_disabled": ("high", "A protection is turned off"),
    "debug_enabled": ("medium", "Debug mode is turned on"),
    "hardcoded_email": ("low", "An email address is written into the file"),
    "hardcoded_ip": ("low", "An IP address is written into the file"),
}


def find_security_signals(view: FileView) -> Iterator[Signal]:
    """Yield security signals for the added lines of `view`, excluding lines that only moved."""
    if is_lock_file(view.path):
        return
    version = view.new
    is_documentation = is_documentation_file(view.path)
    allows_addresses = is_documentation or is_dependency_file(view.path) or get_suffix(view.path) in ("svg", "mailmap")
    removed_texts = Counter(view.old.raw_lines[line].strip() for line in view.old.changed_lines)
    signal_counts = Counter[str]()
    for line in subtract_matching(version.changed_lines, removed_texts, lambda line: version.raw_lines[line].strip()):
        is_test = version.is_test_line(line)
        for kind in _find_signal_kinds(version, line, include_addresses=not (allows_addresses or is_test)):
            signal_counts[kind] += 1
            if signal_counts[kind] > MAX_SIGNALS_PER_KIND:
                continue
            severity, summary = _SEVERITY_AND_SUMMARY[kind]
            if is_documentation and kind in _INSECURE_SETTINGS:
                severity = "low"
            elif (is_documentation or is_test) and kind != "private_key":
                severity = "medium" if severity == "high" else "low"
            yield view.create_signal(kind, severity, summary, version, line)


def _find_signal_kinds(version: FileVersion, line: int, *, include_addresses: bool) -> Iterator[str]:
    # A secret in a comment is still leaked, but a setting in a comment has no effect.
    raw_text = version.raw_lines[line]
    if PRIVATE_KEY_HEADER.search(raw_text):
        yield "private_key"
    yield from dict.fromkeys(secret.kind for secret in find_secrets(raw_text, version.path))

    text = _strip_comment(version, line)
    if _SETTING_PREFILTER.search(text.lower()):
        yield from (kind for kind, pattern in _INSECURE_SETTINGS.items() if pattern.search(text))
    if not include_addresses:
        return
    if "@" in text and not all(map(_NON_MAIL_DOMAIN.search, _EMAIL_DOMAIN.findall(text))):
        yield "hardcoded_email"
    if (
        text.count(".") > 2
        and "version" not in text.lower()
        and any(map(_is_host_address, _IPV4_ADDRESS.findall(text)))
    ):
        yield "hardcoded_ip"


def _strip_comment(version: FileVersion, line: int) -> str:
    if version.is_code:
        return version.uncommented_lines[line]
    text = version.raw_lines[line]
    is_comment = text.lstrip().startswith(("#", "//", ";")) and not is_documentation_file(version.path)
    return "" if is_comment else text


def _is_host_address(text: str) -> bool:
    """Return whether `text` is a valid IPv4 address that is not loopback, unspecified, a netmask or an example."""
    try:
        address = IPv4Address(text)
    except AddressValueError:
        return False
    return not (address.is_loopback or address.is_unspecified or text.startswith(_RESERVED_IP_PREFIXES))
