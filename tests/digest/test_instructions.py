"""Standing instructions outlast routine talk, in any language."""

import random
from itertools import permutations

import pytest

from resultstore import Session
from tests.support.digests import crowded_digest, digest_of, talk, turn

# The last two languages are in no word list.
TALK = {
    "en": ("My daughter is allergic to sesame.", "Add {} of item {} to the basket, please."),
    "es": ("Los pedidos grandes los aprueba primero mi socia.", "Añade {} del artículo {} a la cesta."),
    "ja": ("請求書は紙で郵送してください。", "商品{}を{}個かごに入れて。"),
    "fi": ("Älä koskaan tilaa mitään ulkomailta.", "Lisää koriin {} kappaletta tuotetta {}."),
    "sw": ("Usitume ujumbe kwa wateja usiku.", "Ongeza vipande {} vya bidhaa {} kwenye kikapu."),
}


@pytest.mark.parametrize(("rule", "chatter"), TALK.values(), ids=TALK)
def test_an_instruction_outlasts_any_number_of_routine_messages(tmp_path, rule, chatter):
    rng = random.Random(1)
    history = talk("Hello.") + talk(rule, "Ok.")
    for _ in range(1500):
        history += talk(chatter.format(rng.randrange(99), rng.randrange(10**5)), "Ok.")
    events = []
    digest = digest_of(Session(root=tmp_path, window=6000, on_event=events.append).prepare(history))
    [archived] = [event.data["count"] for event in events if event.kind == "user_text_archived"]
    assert rule in digest
    assert archived > 1000
    assert f"{archived:,} user messages" in digest


@pytest.mark.parametrize(("rule", "chatter"), TALK.values(), ids=TALK)
def test_an_instruction_in_the_middle_of_a_paste_stays(tmp_path, rule, chatter):
    history = []
    for paste in range(12):
        sentences = [chatter.format(n, paste * 1000 + n) for n in range(150)]
        sentences[70:70] = [rule] if paste == 3 else []
        history += talk(" ".join(sentences), "Ok." if paste else None)
    assert rule in digest_of(Session(root=tmp_path, window=8000).prepare(history + talk("And?", "Ok.")))


def plan(steps):
    words = ["orders", "invoices", "stock", "returns", "prices", "users", "offers", "routes", "taxes", "notes"]
    sections = (
        f"## Step {n}\nMove the table {source}_{target} to the new schema, and rebuild its index."
        for n, (source, target) in zip(range(steps), permutations(words, 2), strict=False)
    )
    return "Carry out the following plan:\n\n" + "\n\n".join(sections)


def test_a_long_task_stays_whole_while_it_leaves_room_for_the_rest(tmp_path):
    task = plan(90)  # a third of the digest
    assert task in crowded_digest(tmp_path, talk(task))


def test_a_log_in_the_first_message_leaves_the_room_to_what_was_done(tmp_path):
    log = "".join(f"10:{n // 60:02}:{n % 60:02} INFO worker heartbeat ok, queue depth {n % 7}\n" for n in range(130))
    history = talk(f"Why is the job slow?\n{log}")
    refunds = [f"RF-{7000 + 13 * n}" for n in range(200)]
    for n, refund in enumerate(refunds):
        history += turn(f"refund {refund} issued", "refund", account=f"AC-{3000 + 7 * n}", amount=80 + n)
    digest = crowded_digest(tmp_path, history + talk("Next.", "Done."))
    assert "Why is the job slow?" in digest
    assert all(refund in digest for refund in refunds)


@pytest.mark.parametrize("start", ["", "Hi!\n", "# Migration\n\n"])
def test_a_task_that_must_be_cut_keeps_its_opening_request(tmp_path, start):
    rules = "".join(f"\nNever touch the table audit_{'abcdefghij'[n % 10] * n}." for n in range(1, 120))
    task = start + plan(10) + rules
    digest = crowded_digest(tmp_path, talk(task))
    assert task not in digest
    assert "Carry out the following plan:" in digest


def test_a_long_task_gives_way_to_the_hosts_instructions(tmp_path):
    rules = "".join(f"Keep the module billing_{n} free of imports from the web layer.\n" for n in range(120))
    reminder = f"<system-reminder>\n{rules}</system-reminder>"
    digest = crowded_digest(tmp_path, talk(f"{reminder}\n{plan(90)}"))
    assert reminder in digest
    assert plan(90) not in digest
