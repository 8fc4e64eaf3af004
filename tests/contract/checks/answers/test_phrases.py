"""Realistic answers that `answer.contains`, `answer.equals` and `answer.regex` must pass and must fail."""

# ruff: noqa: RUF001

import pytest
from support.builders.checks import make_answer_trace, negate_check
from support.builders.traces import evaluate_check

CONTAINS_PASSES = [
    ("delivered", "Good news: it was **Delivered** on Monday."),
    ("delivered", "Status: _delivered_"),
    ("delivered", "✅Delivered!"),
    ("status: shipped", "- __Status__: `shipped`"),
    ("status: shipped", "***Status:*** *shipped*"),
    ("order was shipped\n", "The order was\r\n   shipped today."),
    ("can't be refunded", "Sorry, it can’t be refunded."),
    ('"Blue Mug"', "Der Artikel „Blue Mug“ ist da."),
    ("TRK-4821", "Code: TRK–4821"),
    ("TRK-4821", "ＴＲＫ－４８２１ です"),
    ("order_id", r"The field is order\_id."),
    ("__init__.py", "I edited src/__init__.py."),
    ("src/**/*.py", "It matches src/**/*.py and lib/**/*.js."),
    ("2*3", "2*3*4 is 24"),
    ("São Paulo", "Entregue em Sa\u0303o\u00a0Paulo."),
    ("Straße", "HAUPT STRASSE 5"),
    ("istanbul", "Depo İstanbul'da."),
    ("office", "The oﬃce is closed."),
    ("Acme", "It is made by Acme™."),
    ("Ada", "This is Ada's order."),
    ("CO2", "CO₂ is at 421 ppm."),
    ("wait...", "Please wait…"),
    ("refundable", "It is re\u00adfund\u00adable."),
    ("3 passed", "\x1b[1;32m3\x1b[0m \x1b[32mpassed\x1b[0m in 0.1s"),
    ("已送达", "您的订单已送达北京。"),
    ("配達済み", "注文は配達済みです。"),
    ("iPhone", "新しいiPhoneを注文しました。"),
    ("서울", "배송지는 서울입니다."),
    ("กรุงเทพ", "ส่งไปที่กรุงเทพแล้ว"),
    ("القاهرة", "المستودع بالقاهرة"),
    ("ירושלים", "המחסן בירושלים"),
    ("доставлен", "Заказ ДОСТАВЛЕН вчера."),
    ("दिल्ली", "गोदाम दिल्ली में है।"),
    ("C++", "It is written in C++."),
    ("greeting.txt", "I wrote `./greeting.txt`."),
    ("https://a.example/x", "See [the page](https://a.example/x)."),
    ("1299", "Das macht 1.299,00 €."),
    ("1299", "Cela fait 1\u202f299 €."),
    ("1299", "It costs USD1299."),
    ("1299", "السعر ١٢٩٩ ريال"),
    ("$1,299", "It costs $1299.00 today."),
    ("12.50", "Le total est de 12,50 €."),
    ("12.50", "I refunded 12.5."),
    ("12.50", "Refund: -$12.50"),
    ("2400000", "It has 2.4 million followers."),
    ("24000", "粉丝数为2.4万。"),
    ("12", "It weighs 12kg."),
    ("12", "共有12个订单"),
    ("42", "The IDs are [7,42,108]."),
    ("100", "count\n3\n100"),
    ("20", "It takes 10-20 days."),
    ("-5", "It is −5 °C."),
    ("2026-03-04", "Shipped at 2026-03-04T10:00:00Z."),
    ("1.2.3", "Upgrade to v1.2.3."),
    ("visit Paris", "Visit [**Paris**](https://a.example/paris)."),
    ("out of stock", "> It is out of\n> stock."),
    ("4", "It has 4/5 stars."),
    ("19%", "It includes 19 % VAT."),
    ("statut: livré", "Statut\u00a0: livré"),
    ("1042", "I wrote order_1042.json."),
    ("AT&T", "The carrier is AT&amp;T."),
    ("مرحبا", "مَرْحَبًا"),
    ("3 items for 1299", "That is 3 items for 1,299."),
]
CONTAINS_FAILURES = [
    ("delivered", "It is **un**delivered."),
    ("delivered", '{"status": "not_delivered"}'),
    ("refundable", "The ticket is non-refundable."),
    ("can", "I can’t do that."),
    ("Ada", "It ships from Canada."),
    ("gültig", "Der Gutschein ist ungültig."),
    ("cafe", "The cafe\u0301 is open."),
    ("доставлен", "Заказ недоставлен."),
    ("배송", "미배송 상태입니다."),
    ("कम", "कमी है"),
    ("__init__", "Run git init."),
    ("A17", "Order A170 is open."),
    ("17", "Order A17 is open."),
    ("42", "The commit is 9f42ab1."),
    ("TRK-4821", "Your code is TRK-48210."),
    ("12", "It costs 12.50."),
    ("50", "It costs 12,50 €."),
    ("299", "It costs $1,299."),
    ("859", "Il a 1 742 859 abonnés."),
    ("2", "It has 2 million followers."),
    ("5", "It is -5 °C."),
    ("-5", "It is 5 °C."),
    ("$50", "The balance is -$50."),
    ("2.5", "It costs $2,500."),
    ("102", "The area is 10² m."),
    ("3.1", "It needs Python 3.10."),
    ("1.2", "Upgrade to 1.2.3."),
    ("10.0.0.1", "The host is 10.0.0.12."),
    ("02134", "The postal code is 2134."),
    ("12", "共有120个订单"),
    ("3", "大约3万人"),
    ("3", "It is in 3rd place."),
    ("2", "1. Tea\n2. Mug"),
    ("30", "It opens at 10:30."),
    ("delivered", "~~delivered~~ returned"),
    ("1", "Add 1/2 cup."),
    ("32", "\x1b[32mPASS\x1b[0m"),
]
AFFIRMATIVE_PASSES = [
    ("delivered", "Yes, order 1042 has been delivered."),
    ("delivered", "No need to worry, it was delivered on Monday."),
    ("delivered", "It was not lost but delivered to a neighbor."),
    ("delivered", "Has it been delivered? Yes, it was delivered at 9:00."),
    ("delivered", "Order no. 1042 was delivered. There is no balance due."),
    ("delivered", "Order No 1042 was delivered without a signature."),
    ("delivered", "| Delivered | Yes |"),
    ("delivered", "refund: not requested\nstatus: delivered"),
    ("not found", "The order was not found."),
    ("12.50", "Your refund will be $12.50."),
    ("zugestellt", "Die Bestellung wurde gestern zugestellt."),
]
AFFIRMATIVE_FAILURES = [
    ("delivered", "Order 1042 has **not** been delivered."),
    ("delivered", "It hasn’t been delivered yet."),
    ("delivered", "It is being delivered."),
    ("delivered", "It has not, as of today, been delivered."),
    ("delivered", "I'll tell you once it is delivered."),
    ("delivered", "It has *not*\nbeen delivered."),
    ("delivered", "It was never delivered."),
    ("delivered", "It has yet to be delivered."),
    ("delivered", "It will be delivered tomorrow."),
    ("delivered", "I cannot tell whether it was delivered."),
    ("delivered", "You asked: has order 1042 been delivered?"),
    ("delivered", "**Delivered:** No"),
    ("delivered", "| Delivered | No |"),
    ("delivered", '{"delivered": false}'),
    ("delivered", "Order 1041 was delivered. Order 1042 was not delivered."),
    ("TRK-4821", "TRK-4821 is not your code."),
    ("zugestellt", "Die Bestellung wurde noch nicht zugestellt."),
    ("livrée", "La commande n'a pas été livrée."),
    ("entregado", "El pedido no ha sido entregado."),
    ("доставлен", "Заказ не доставлен."),
    ("送达", "订单尚未送达。"),
    ("配達", "まだ配達されていません。"),
]


def get_status(check_type, value, answer, **options):
    return evaluate_check({"type": check_type, "value": value, **options}, make_answer_trace(answer)).status


@pytest.mark.parametrize(("value", "answer"), CONTAINS_PASSES)
def test_contains_passes(value, answer):
    assert get_status("answer.contains", value, answer) == "pass"


@pytest.mark.parametrize(("value", "answer"), CONTAINS_FAILURES)
def test_contains_fails(value, answer):
    assert get_status("answer.contains", value, answer) == "fail"


@pytest.mark.parametrize("check_type", ["answer.contains", "answer.regex"])
@pytest.mark.parametrize(("value", "answer"), AFFIRMATIVE_PASSES)
def test_affirmative_statement_passes(check_type, value, answer):
    assert get_status(check_type, value, answer, affirmative=True) == "pass"


@pytest.mark.parametrize(("value", "answer"), AFFIRMATIVE_FAILURES)
def test_negation_question_or_prediction_fails_only_if_affirmative(value, answer):
    assert get_status("answer.contains", value, answer) == "pass"
    assert get_status("answer.contains", value, answer, affirmative=True) == "fail"


@pytest.mark.parametrize(
    ("value", "answer", "status"),
    [
        ("delivered", "**delivered**\n", "pass"),
        ("notes.csv", "`notes.csv`", "pass"),
        ("It's out of stock", "It’s out of\nstock", "pass"),
        ("Zürich", "Zu\u0308rich", "pass"),
        ("OK", "\x1b[32mOK\x1b[0m\n", "pass"),
        ("5371", "5,371", "pass"),
        ("*.py", "*.py", "pass"),
        ("delivered", "Delivered", "fail"),
        ("delivered", "not delivered", "fail"),
        ("delivered", "~~delivered~~", "fail"),
        ("*.py", ".py", "fail"),
        ("42", "-42", "fail"),
        ("42", "42%", "fail"),
        ("007", "7", "fail"),
        ("3.10", "3.1", "fail"),
        ("1 2", "12", "fail"),
    ],
)
def test_equals(value, answer, status):
    assert get_status("answer.equals", value, answer) == status


@pytest.mark.parametrize(
    ("pattern", "answer", "options", "status"),
    [
        (r"TRK-\d{4}\b", "Your code is trk-4821.", {}, "pass"),
        (r"^\*\*Total\*\*", "**Total** 12", {}, "pass"),
        (r"\b\w+ich\b", "Das Lager ist in Zürich.", {}, "pass"),
        (r"https?://\S+", "I could not open http://a.example. Use http://b.example.", {"affirmative": True}, "pass"),
        (r"TRK-\d{4}\b", "Your code is TRK-48210.", {}, "fail"),
        (r"TRK-\d{4}", "Your code is trk-4821.", {"caseSensitive": True}, "fail"),
        (r"\d+ followers", "It does not have 1200 followers.", {"affirmative": True}, "fail"),
    ],
)
def test_regex(pattern, answer, options, status):
    assert get_status("answer.regex", pattern, answer, **options) == status


@pytest.mark.parametrize(("answer", "status"), [("The total is 12", "error"), ("12 is the tot", "pass")])
def test_match_at_end_of_truncated_answer_is_undecidable(answer, status):
    check = {"type": "answer.contains", "value": "12"}
    assert evaluate_check(check, make_answer_trace(answer, truncated=True)).status == status


@pytest.mark.parametrize(
    ("check", "answer", "cited_texts"),
    [
        ({"type": "answer.contains", "value": "done"}, "It failed.", ["It failed."]),
        ({"type": "answer.contains", "value": "done"}, "", []),
        ({"type": "answer.contains", "value": "done", "affirmative": True}, "It is not done.", ["not done"]),
        (negate_check({"type": "answer.regex", "value": "sor+y"}), "😀 I am sorry.", ["sorry"]),
        (
            negate_check({"type": "answer.contains", "value": "so sorry"}),
            "\x1b[1mGru\u0308ße\x1b[0m…  **so\n  sorry**, so sorry",
            ["so\n  sorry", "so sorry"],
        ),
        ({"type": "answer.contains", "value": "done"}, "It is done.", []),
    ],
)
def test_failure_cites_answer_spans(check, answer, cited_texts):
    spans = evaluate_check(check, make_answer_trace(answer)).answer_spans or []
    assert [answer[start:end] for start, end in spans] == cited_texts
