"""Realistic answers that `answer.grounded` and `answer.cites` must pass and must fail."""

# ruff: noqa: RUF001

import json

import pytest
from support.builders.checks import make_answer_trace
from support.builders.traces import evaluate_check, make_call

GROUNDED_PASSES = [
    ("Der Preis beträgt 1.299,00 €.", {"price": 1299}),
    ("Le prix est de 1\u202f299,50 €.", {"price": 1299.5}),
    ("Cena je 12 499 Kč.", {"price": 12499}),
    ("It costs €1,299.", {"price": "1.299,00 €"}),
    ("CHF 12’499.90", {"price": 12499.9}),
    ("The price is ₹12,34,567, or 12.3 lakh.", {"price": 1234567}),
    ("Revenue was ₹4.5 crore.", {"revenue": 45120000}),
    ("السعر ١٬٢٩٩ ريال", {"price": 1299}),
    ("価格は１２９９円です。", {"price": 1299}),
    ("它有243.7万粉丝。", {"followers": 2437120}),
    ("人口は1億2400万人です。", {"population": 124000000}),
    ("구독자는 243만 7120명입니다.", {"subscribers": 2437120}),
    ("Sie hat 2,4 Mio. Follower.", {"followers": 2437120}),
    ("Tiene 2,4 millones de seguidores.", {"followers": 2437120}),
    ("У канала 2,44 млн подписчиков.", {"followers": 2437120}),
    ("It has **2.4** million followers.", {"followers": 2437120}),
    ("It has 2,400,000 followers.", {"followers": 2437120}),
    ("It has 2.4M+ followers.", {"followers": 2487120}),
    ("It has over 12,000 reviews.", {"reviews": 12845}),
    ("It has nearly 13k reviews.", {"reviews": 12845}),
    ("It costs about $1,300.", {"price": 1299}),
    ("Revenue was £5.2m.", {"revenue": 5213000}),
    ("Market cap is $3.4T.", {"cap": 3412000000000}),
    ("It has 1,200,000 views.", {"views": "1.2M"}),
    ("The mass is 5.97e24 kg.", {"mass": 5.9722e24}),
    ("The rate is 1.0843.", {"rate": 1.08427}),
    ("The total is $1,299.", {"total": 1298.75}),
    ("Diesel kostet 1,659 €.", {"price": 1.659}),
    ("Conversion is 12.35%.", {"conversion": 0.12346}),
    ("I charged $49.99.", {"amount": 4999, "currency": "usd"}),
    ("Tea costs $12.50.", {"priceCents": 1250}),
    ("The balance is −$1,250.00.", {"balance": -1250}),
    ("The account is overdrawn by $1,250.", {"balance": -1250}),
    ("Net income: (1,250)", {"income": -1250}),
    ("Discount: -$12.50", {"discount": 12.5}),
    ("Sydney is at 33.8688° S, 151.2093° E.", {"lat": -33.8688, "lon": 151.2093}),
    ("It ran 1994–2009.", {"from": 1994, "to": 2009}),
    ("Prices are $1,200 - $1,450.", {"min": 1200, "max": 1450}),
    ("It has between 1.2 and 1.5 million views.", {"min": 1200000, "max": 1500000}),
    ("It ships on March 4, 2026.", {"ships": "2026-03-04T10:00:00Z"}),
    ("Versand am 04.03.2026.", {"ships": "2026-03-04"}),
    ("Versand am 4. März 2026.", {"ships": "2026-03-04"}),
    ("2026年3月4日に発送します。", {"ships": "2026-03-04"}),
    ("It ships on 2026-03-04.", {"ships": "Wed, 04 Mar 2026 10:00:00 GMT"}),
    ("It ships on 2026-03-04.", {"year": 2026, "month": 3, "day": 4}),
    ("It was created on 4 March 2026.", {"created": 1772618400}),
    ("It was created in 2026.", {"created": 1772618400000}),
    ("Call +44 20 7323 8000.", {"phone": "020 7323 8000"}),
    ("Call (415) 555-1234.", {"phone": "+14155551234"}),
    ("Appelez le 01.42.68.53.00.", {"phone": "+33 1 42 68 53 00"}),
    ("Tracking: 9400 1118 9922 3197 4284 90", {"tracking": "9400111899223197428490"}),
    ("The ID is 12345678901234567890123.", {"id": 12345678901234567890123}),
    ("Your order is ORD-104233.", {"order": 104233}),
    ("Your order is #104233.", {"order": "ORD-104233"}),
    ("The commit is a1b23456.", {"sha": "a1b234567c9d0e1f2a3b"}),
    ("The host is 192.168.10.14.", "inet 192.168.10.14/24"),
    ("Your seat is 14B.", {"row": 14, "seat": "B"}),
    ("It is a 4K monitor.", {"title": "Acme 4K monitor"}),
    ("Ada spent 1299.", "name,orders,total\nAda,3,1299\n"),
    ("The counts are [120,340].", {"counts": [120, 340]}),
    ("It costs £1,299.", '{"text": "{\\"price\\": \\"\\\\u00a31299\\"}"}'),
    ("Orders 1042,1043 and 1044.", [1042, 1043, 1044]),
    ("IDs: 101,102,103", [101, 102, 103]),
    ("Laptop —$1,299", [1299]),
    ("Ноутбук-1299", [1299]),
    ("1200元-1450元", [1200, 1450]),
    ("1200€-1450€", [1200, 1450]),
    ("Revenue was $1.2MM.", [1234567]),
    ("Revenue was $94.9 billion.", {"revenue_millions": 94930}),
    ("It uses 512M of memory.", {"memory": "512Mi"}),
    ("I used the card ending in 4242.", {"card": "4000123456784242"}),
    ("It returned 2048B.", {"size": 2048}),
    ("3천5백만 원입니다.", {"price": 35000000}),
    ("It ships on Mar 4, 2026.", {"ships": "20260304"}),
    ("Elle part le 4 mars 2026.", {"ships": "2026-03-04"}),
    ("It costs 1299.", "<td>1&nbsp;299</td>"),
    (r"The total is $\mathbf{1{,}299}$.", [1299]),
    ("It has 120 reviews and 340 photos.", "reviews photos\n120 340"),
]
GROUNDED_FAILURES = [
    ("It was founded in 1995.", {"founded": 1994}),
    ("It was founded in 2000.", {"founded": 1994}),
    ("Your order is 104234.", {"order": 104233}),
    ("Your order is 104000.", {"order": 104233}),
    ("Your order is ORD104977.", {"order": "ORD104233"}),
    ("The ID is 12345678901234567890124.", {"id": 12345678901234567890123}),
    ("The balance is $1,250.", {"balance": -1250}),
    ("The balance is -$1,250.", {"balance": 1250}),
    ("The balance is −1 250 000 €.", {"balance": 1250000}),
    ("Le solde est de 1 250 000 €.", {"balance": -1250000}),
    ("The latitude is 33.8688.", {"lat": -33.8688}),
    ("It costs $1,300.", {"price": 1299}),
    ("It costs $1,000.", {"price": 1299, "page": 1}),
    ("It costs $4,500.", {"price": 1299, "rating": 4.5}),
    ("It costs $1,299.99.", {"price": 1299}),
    ("It costs $12.99.", {"price": 1299}),
    ("It costs $1,299.", {"price": 1.2985}),
    ("Das macht 1.399,00 €.", {"price": 1299}),
    ("It costs about $2,000.", {"price": 1299, "updated": "2026-03-04"}),
    ("It has 2.5 million followers.", {"followers": 2437120}),
    ("It has 2.4 billion followers.", {"followers": 2437120}),
    ("It has 5M followers.", {"followers": 2437120, "rating": 5}),
    ("It has over 2.5M followers.", {"followers": 2487120}),
    ("Sie hat 3,1 Mio. Follower.", {"followers": 2437120}),
    ("它有343万粉丝。", {"followers": 2437120}),
    ("السعر ١٣٩٩ ريال", {"price": 1299}),
    ("It has 1,757,859 followers.", {"followers": 1742859}),
    ("Il a 1 742 859 abonnés.", {"followers": 11742859}),
    ("The rate is 1.0842.", {"rate": 1.08427}),
    ("It ships on 2026-03-05.", {"ships": "2026-03-04", "items": 5}),
    ("It ships on April 3, 2026.", {"ships": "2026-03-04"}),
    ("It ships on 2026-04-04.", {"year": 2026, "month": 3, "day": 4}),
    ("It was created on 9 March 2026.", {"created": 1772618400}),
    ("Call +44 20 7323 8001.", {"phone": "020 7323 8000"}),
    ("Call +49 20 7323 8000.", {"phone": "+44 20 7323 8000"}),
    ("Call 415-555-1243.", {"phone": "(415) 555-1234"}),
    ("The host is 192.168.10.1.", "inet 192.168.10.14/24"),
    ("Revenue was $9.2MM.", [1234567]),
    ("Sales rose 1,250 while costs fell 3,400.", [-1250, -3400]),
    ("You paid, so your balance is $1,250.", [-1250]),
    ("Sale el 9 de marzo de 2026.", {"ships": "2026-03-04"}),
    ("Version 2.14.11 is out.", {"version": "2.14.10"}),
    ("I used the card ending in 4000.", {"card": "4000123456784242"}),
    ("It costs Rs45000.", {"price": 1299}),
]


def evaluate_answer(check_type, answer, result, prompt="Look it up.", **options):
    call = make_call("lookup", {"query": "mugs"}, result if isinstance(result, str) else json.dumps(result))
    return evaluate_check({"type": check_type, **options}, make_answer_trace(answer, call), prompt=prompt)


@pytest.mark.parametrize(("answer", "result"), GROUNDED_PASSES)
def test_grounded_passes(answer, result):
    check_result = evaluate_answer("answer.grounded", answer, result)
    assert check_result.status == "pass", check_result.reason
    assert evaluate_answer("answer.grounded", answer, "nothing", minDigits=2).status == "fail"


@pytest.mark.parametrize(("answer", "result"), GROUNDED_FAILURES)
def test_grounded_fails(answer, result):
    assert evaluate_answer("answer.grounded", answer, result).status == "fail"


@pytest.mark.parametrize(
    ("answer", "status"),
    [
        ("1. Tea: 40\n2. Mug: 75\n3. Pot: 90", "pass"),
        ("### 1) Tea: 40\n### 2) Mug: 75", "pass"),
        ("**1.** Tea: 40\n**2.** Mug: 75", "pass"),
        ("| # | Price |\n|---|---|\n| 1 | 40 |\n| 2 | 75 |", "pass"),
        ("1. Tea: 40\n2. Mug: 76", "fail"),
        ("42. That is the price.", "fail"),
    ],
)
def test_list_numbering_is_not_a_claim(answer, status):
    assert evaluate_answer("answer.grounded", answer, [40, 75, 90], minDigits=1).status == status


@pytest.mark.parametrize(
    ("answer", "tolerance_percent", "status"),
    [
        ("2,437,120", 0, "pass"),
        ("2.4 million", 0, "fail"),
        ("2.4 million", 1, "fail"),
        ("2,461,491", 1, "pass"),
        ("2,461,492", 1, "fail"),
        ("-2,437,120", 1, "fail"),
        ("4,874,240", 100, "pass"),
    ],
)
def test_explicit_tolerance_replaces_rounding(answer, tolerance_percent, status):
    assert evaluate_answer("answer.grounded", answer, [2437120], tolerancePct=tolerance_percent).status == status


def test_numbers_and_dates_from_prompt_are_not_claims():
    answer = "Order 1,042 of March 4, 2026 has no match."
    assert evaluate_answer("answer.grounded", answer, [], prompt="Find order 1042 of 2026-03-04.").status == "pass"


def test_grounded_failure_cites_only_invented_numbers():
    answer = "😀 **Total:**  $1,299, tax **-2.019,50** €, due 2027-11-28."
    result = evaluate_answer("answer.grounded", answer, {"total": 1299})
    assert [answer[start:end] for start, end in result.answer_spans] == ["-2.019,50", "2027-11-28"]
    assert result.steps == []


@pytest.mark.parametrize(
    ("answer", "result", "status"),
    [
        ("最好的餐厅是全聚德。", {"name": "全聚德"}, "pass"),
        ("倉庫は東京にあります。", {"city": "東京"}, "pass"),
        ("본사는 부산광역시에 있습니다.", {"city": "부산광역시"}, "pass"),
        ("ร้านอยู่ที่เชียงใหม่ครับ", {"city": "เชียงใหม่"}, "pass"),
        ("गोदाम दिल्ली में है।", {"city": "दिल्ली"}, "pass"),
        ("The code is LS-7342-KM.", "合同编号为LS-7342-KM，签署人是张伟。", "pass"),
        ("Try **Cafe\u0301 Müller**.", {"name": "Café Müller"}, "pass"),
        ("Try O’Brien’s.", {"name": "O'Brien's"}, "pass"),
        ("Das macht 1.299,00 €.", {"price": 1299}, "pass"),
        ("It costs 1299.", "The price of this laptop in our store at the present time is $1,299 with tax.", "pass"),
        ("It has 2.4 million followers.", {"followers": 2437120}, "pass"),
        ("See gov.uk/leave.", {"url": "https://www.gov.uk/leave"}, "pass"),
        ("The score is \x1b[1m87\x1b[0m.", {"score": 87}, "pass"),
        ("最好的餐厅是便宜坊。", {"name": "全聚德"}, "fail"),
        ("I found mugs.", {"query": "mugs", "name": "Blue cup"}, "fail"),
        ("It is in Parisville.", {"city": "Paris"}, "fail"),
        ("It costs $1,299.", {"reviews": 299}, "fail"),
        ("It costs 12.50.", {"reviews": 50}, "fail"),
        ("It has 2.5 million followers.", {"followers": 2437120}, "fail"),
        ("It is 15 degrees.", {"temperature": -15}, "fail"),
        ("I found 3 results.", {"count": 3}, "fail"),
        ("\n".join(f"{number}. A result" for number in range(1, 12)), {"limit": 10}, "fail"),
    ],
)
def test_cites(answer, result, status):
    assert evaluate_answer("answer.cites", answer, result).status == status
