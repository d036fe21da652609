import argparse
import csv
import inspect
import io
import json
import os
import random
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import tiktoken
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks import unusual_text
from benchmarks.tokens import generate, usual_rows
from resultstore import ContextOverflow, Policy, Session
from resultstore.history import Message, Part
from resultstore.tokens import Counter, estimate, estimator, exact, features, tables

GENERATED = generate("tests")
UNUSUAL = unusual_text.generate("tests")
MORE_UNUSUAL = [unusual_text.generate(f"tests {n}") for n in range(8)]
PROSE = {
    "English": "The nightly build failed again because the database refused new connections after the update. ",
    "German": "Der nächtliche Lauf ist erneut fehlgeschlagen, weil die Datenbank keine Verbindungen mehr annahm. ",
    "Russian": "Ночная сборка снова завершилась с ошибкой, так как база данных перестала принимать соединения. ",
    "Arabic": "فشلت عملية البناء الليلية مرة أخرى لأن قاعدة البيانات رفضت الاتصالات الجديدة بعد التحديث. ",
    "Hindi": "रात का काम फिर से विफल हो गया क्योंकि डेटाबेस ने नए कनेक्शन स्वीकार करना बंद कर दिया था। ",
    "Chinese": "昨晚的构建又失败了，因为数据库在更新之后拒绝了所有新的连接，我们明天早上再检查一遍配置。",
    "Japanese": "更新の後でデータベースが新しい接続を拒否したため、夜間のビルドがまた失敗しました。",
    "Korean": "업데이트 이후 데이터베이스가 새로운 연결을 거부해서 야간 빌드가 또 실패했습니다. ",
    "Thai": "การสร้างเมื่อคืนล้มเหลวอีกครั้งเพราะฐานข้อมูลปฏิเสธการเชื่อมต่อใหม่หลังจากการปรับปรุง ",
}
NAMES = [
    "Гваделупа Кирибати Вануату Джибути Лихтенштейн Мозамбик Тувалу Эсватини Белиз Суринам",
    "과들루프 키리바시 바누아투 지부티 리히텐슈타인 모잠비크 투발루 에스와티니 벨리즈 수리남",
    "Γουαδελούπη Κιριμπάτι Βανουάτου Τζιμπουτί Λιχτενστάιν Μοζαμβίκη Τουβαλού Μπελίζ Σουρινάμ",
    "Venkataraman Chakraborty Deshpande Subramaniam Bhattacharya Kulkarni Raghunathan Mukhopadhyay",
]
SMALL_IMAGE = {"type": "image_url", "image_url": {"url": "https://example.com/dot.png", "detail": "low"}}
DISGUISES = unusual_text.FITTED_DISGUISES | unusual_text.UNSEEN_DISGUISES
ROMANCE = (
    "La compilazione notturna non è riuscita perché il servizio ha rifiutato le connessioni dopo l'aggiornamento. "
    "Domattina controlleremo di nuovo la configurazione, e avviseremo i colleghi che aspettano i risultati. "
    "Los vecinos del barrio organizaron una comida para celebrar que la biblioteca volvía a abrir sus puertas. "
    "Nadie recordaba cuándo habían empezado las obras, pero todos querían conocer las nuevas salas de lectura. "
)


@pytest.fixture(scope="module")
def o200k():
    """The reference count. Never downloads: `make test` puts the vocabulary in TIKTOKEN_CACHE_DIR."""
    folder = os.environ.get("TIKTOKEN_CACHE_DIR")
    if not (folder and Path(folder, "fb374d419588a4632f3f557e76b4b70aebbca790").is_file()):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("o200k_base is not in TIKTOKEN_CACHE_DIR")
    encoding = tiktoken.get_encoding("o200k_base")
    return lambda text: len(encoding.encode_ordinary(text))


@pytest.fixture
def unloaded():
    exact.load_vocabulary.cache_clear()
    yield
    exact.load_vocabulary.cache_clear()


@pytest.mark.parametrize("kind", GENERATED)
def test_generated_text_is_close(kind, o200k):
    highest = 1.55 if kind.startswith(("random l", "random upper", "phonetic", "words without")) else 1.2
    assert 0.87 < estimate(GENERATED[kind]) / o200k(GENERATED[kind]) < highest


@pytest.mark.parametrize("kind", UNUSUAL)
def test_unusual_text_is_not_undercounted(kind, o200k):
    long_enough_to_sample = "\n".join(more[kind] for more in MORE_UNUSUAL)
    for text in (UNUSUAL[kind], long_enough_to_sample):
        assert estimate(text) > 0.85 * o200k(text)


@pytest.mark.parametrize("language", ["German", "Russian", "Arabic", "Chinese", "Japanese"])
@pytest.mark.parametrize("encoding", ["latin-1", "cp1252"])
def test_misdecoded_text_is_not_undercounted(language, encoding, o200k):
    text = (PROSE[language] * 20).encode().decode(encoding, "replace")
    assert estimate(text) > 0.85 * o200k(text)


@pytest.mark.parametrize("kind", ["random Greek", "maze", "shaded art", "DNA in tens", "reversed English"])
def test_ordinary_text_does_not_hide_unusual_text(kind, o200k):
    text = unusual_text.ENGLISH[:4000] + UNUSUAL[kind]
    assert estimate(text) > 0.85 * o200k(text)


@pytest.mark.parametrize("disguise", DISGUISES)
@pytest.mark.parametrize("text", [unusual_text.ENGLISH[:6000], ROMANCE], ids=["English", "Romance"])
def test_text_that_is_spelt_like_english_is_within_the_margin(text, disguise, o200k):
    assert unusual_text.error([DISGUISES[disguise](text)], o200k) > -0.13


@pytest.mark.parametrize("rows", [62, 64, 66, 128])
def test_a_sample_favours_no_column_of_a_padded_screen(rows, o200k):
    lines = unusual_text.pieces(unusual_text.ENGLISH, 70)[:rows]
    screen = "".join(f"{line:250}|\n" for line in lines)
    assert estimate(screen) == pytest.approx(o200k(screen), rel=0.2)


@pytest.mark.parametrize("margin", ["> ", "{:6}\t", "{:6}→"])
def test_code_is_close_as_tools_show_it(margin, o200k):
    lines = inspect.getsource(json.decoder).splitlines()
    text = "\n".join(margin.format(number) + line for number, line in enumerate(lines))
    assert estimate(text) == pytest.approx(o200k(text), rel=0.1)


VALUES = {
    "bytes": range(256),
    "negative numbers": range(-99, 0),
    "flags": [True, False, None],
    "words": ["open", "closed", "north", "red", "total"],
}
LAYOUTS = {
    "JSON with tabs": lambda rows: json.dumps(rows, indent="\t"),
    "JSON with spaces": lambda rows: json.dumps(rows, indent=2),
    "JSON from Windows": lambda rows: json.dumps(rows, indent="\t").replace("\n", "\r\n"),
    "YAML": yaml.dump,
    "two tabs": lambda rows: "\n".join("\t\t".join(map(str, row)) for row in rows),
}


def laid_out(values, layout, rows):
    rng = random.Random(0)
    return LAYOUTS[layout]([rng.choices(VALUES[values], k=8) for _ in range(rows)])


@pytest.mark.parametrize("values", VALUES)
@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("rows", [20, 2000])
def test_text_that_is_mostly_layout_is_within_the_margin(values, layout, rows, o200k):
    text = laid_out(values, layout, rows)
    assert estimate(text) > 0.87 * o200k(text)


@pytest.mark.parametrize("values", VALUES)
def test_indented_json_does_not_pass_the_window(values, o200k):
    assert unusual_text.fullest_request([laid_out(values, "JSON with tabs", 5)], o200k, window=4000) <= 1


CELLS = [["True", "False"], ["Y", "N"], ["+", "-"], ["x", ""], ["✓", "✗"], ["0", "1"]]


def delimited(cells, delimiter, quoting, rows):
    rng = random.Random(0)
    file = io.StringIO()
    writer = csv.writer(file, delimiter=delimiter, quoting=quoting, lineterminator="\n")
    writer.writerows(rng.choices(cells, k=12) for _ in range(rows))
    return file.getvalue()


@pytest.mark.parametrize("cells", CELLS, ids="".join)
@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
def test_a_table_of_flags_is_within_the_margin(cells, quoting, o200k):
    for delimiter in ",;|\t^~":
        text = delimited(cells, delimiter, quoting, rows=200)
        assert estimate(text) > 0.87 * o200k(text), delimiter


def test_usual_exports_and_test_progress_are_close(o200k):
    for text in map(usual_rows, range(50)):
        assert 0.87 < estimate(text) / o200k(text) < 1.3, text


@pytest.mark.parametrize("cells", CELLS, ids="".join)
def test_tables_of_flags_do_not_pass_the_window(cells, o200k):
    text = delimited(cells, ";", csv.QUOTE_MINIMAL, rows=8)
    assert unusual_text.fullest_request([text], o200k, window=4000) <= 1


@pytest.mark.parametrize(
    "line", ["zhōng guó xué shēng hěn hǎo wǒ nǐ shì qù ", "wǒmen míngtiān qù Běijīng kàn péngyou. "]
)
def test_pinyin_is_within_the_margin(line, o200k):
    assert estimate(line * 40) > 0.87 * o200k(line * 40)


@pytest.mark.parametrize("language", PROSE)
def test_a_sentence_is_close_in_any_script(language, o200k):
    text = PROSE[language] * 20
    assert 0.8 < estimate(text) / o200k(text) < 1.5


@pytest.mark.parametrize("language", ["Russian", "Arabic", "Hindi", "Japanese", "Korean", "Thai"])
@pytest.mark.parametrize("repeats", [5, 20, 120, 300])
def test_the_letters_of_a_language_in_random_order_are_not_taken_for_it(language, repeats, o200k):
    text = PROSE[language] * repeats
    shuffled = "".join(random.Random(0).sample(text, len(text)))
    assert estimate(shuffled) > 0.85 * o200k(shuffled)


def test_everyday_prose_is_not_taken_for_random_letters(o200k):
    text = (
        "Утром над рекой стоял густой туман, и паром долго не мог отойти от берега. Пассажиры пили чай, спорили о "
        "погоде и поглядывали на часы. Когда наконец показалось солнце, капитан дал гудок, а старый пёс, дремавший "
        "у причала, поднял голову и проводил их равнодушным взглядом."
    )
    assert 1 <= estimate(text) / o200k(text) < 1.4


def test_a_language_does_not_hide_its_letters_in_random_order(o200k):
    text = PROSE["Russian"] * 15 + UNUSUAL["random Cyrillic words"]
    assert estimate(text) > 0.85 * o200k(text)


def test_a_regular_layout_does_not_hide_random_letters(o200k):
    letters = UNUSUAL["random Georgian"]
    text = "\n".join(f'{{"name": "{letters[start : start + 12]}"}},' for start in range(0, len(letters), 12))
    assert estimate(text) > 0.85 * o200k(text)


@pytest.mark.parametrize("kind", ["maze", "fine art", "vowels", "ROT13", "reversed English", "random Cyrillic words"])
def test_short_pieces_of_unusual_text_are_not_undercounted(kind, o200k):
    assert unusual_text.error(unusual_text.pieces(UNUSUAL[kind], 60), o200k) > -0.13


@settings(derandomize=True, deadline=None, database=None, max_examples=25)
@given(
    languages=st.lists(st.sampled_from(list(PROSE)), min_size=1, max_size=2),
    disguise=st.sampled_from(list(DISGUISES)),
    length=st.sampled_from([40, 300, 1500]),
)
def test_disguised_text_does_not_pass_the_window(languages, disguise, length, o200k):
    text = "".join(DISGUISES[disguise](PROSE[language] * 30) for language in languages)
    assert unusual_text.fullest_request(unusual_text.pieces(text, length), o200k, window=4000) <= 1


@pytest.mark.parametrize("names", NAMES)
def test_lists_of_names_do_not_pass_the_window(names, o200k):
    assert unusual_text.fullest_request([names.replace(" ", "\n")], o200k, window=4000) <= 1


@pytest.mark.parametrize("language", PROSE)
def test_a_real_language_can_use_most_of_the_window(language, o200k):
    assert unusual_text.fullest_request([PROSE[language] * 3], o200k, window=4000) > 0.55
    assert unusual_text.largest_instructions([PROSE[language] * 10], o200k) > 0.55


@pytest.mark.parametrize("disguise", ["babble", "kebab-case", "each word doubled up", "Pig Latin", "spliced words"])
@pytest.mark.parametrize("text", [unusual_text.ENGLISH[:6000], ROMANCE], ids=["English", "Romance"])
def test_instructions_that_do_not_fit_are_refused(text, disguise, o200k):
    assert unusual_text.largest_instructions([DISGUISES[disguise](text)], o200k) <= 1


@pytest.mark.parametrize("place", ["later instructions", "pinned result", "arguments"])
@pytest.mark.parametrize("attachments", [[], [SMALL_IMAGE]], ids=["alone", "beside an image"])
def test_text_that_cannot_be_cut_is_refused_if_it_does_not_fit(place, attachments, tmp_path, o200k):
    lines = (" ".join(unusual_text.toned_syllables(seed).split()[:8]) + " " for seed in range(500))
    texts = (line * (8050 // o200k(line.strip())) for line in lines)
    text = next(text for text in texts if 0.89 < estimate(text) / o200k(text) < 0.94)  # low, within the margin
    assert 0.87 * 8000 < estimate(text) < 0.96 * 8000 < 8000 < o200k(text)

    def turn(arguments, result):
        call = {"id": "c", "type": "function", "function": {"name": "load", "arguments": arguments}}
        return [{"role": "assistant", "tool_calls": [call]}, {"role": "tool", "tool_call_id": "c", "content": result}]

    endings = {
        "later instructions": [{"role": "system", "content": text}, {"role": "user", "content": "Go on"}],
        "pinned result": turn("{}", text),
        "arguments": turn(f'{{"text": "{text}"}}', "done"),
    }
    session = Session(root=tmp_path, window=8000, policy=Policy(pinned_tools=["load"]))
    question = {"role": "user", "content": [{"type": "text", "text": "Hello"}, *attachments]}
    with pytest.raises(ContextOverflow, match="exact_tokens"):
        session.prepare([question, *endings[place]])


def test_english_instructions_may_fill_most_of_the_window(o200k):
    assert 0.85 < unusual_text.largest_instructions([unusual_text.ENGLISH], o200k) <= 1


def test_a_refusal_says_if_an_exact_count_may_lift_it(tmp_path, o200k):
    def prepare(share, **options):
        prompt = PROSE["English"] * int(share * 8000 / o200k(PROSE["English"].strip()))
        session = Session(root=tmp_path, window=8000, policy=Policy(**options))
        return session.prepare([{"role": "system", "content": prompt}, {"role": "user", "content": "Hello"}])

    with pytest.raises(ContextOverflow, match="exact_tokens"):
        prepare(0.96)
    assert len(prepare(0.96, exact_tokens=True)) == 2
    for share, options in ((2, {}), (1.02, {"exact_tokens": True})):
        with pytest.raises(ContextOverflow) as refusal:
            prepare(share, **options)
        assert "exact_tokens" not in str(refusal.value)


def test_recorded_usage_takes_back_the_caution(tmp_path, o200k):
    session = Session(root=tmp_path, window=8000)
    messages = []
    while True:
        messages += [{"role": role, "content": PROSE["Russian"] * 3} for role in ("assistant", "user")]
        request = session.prepare(messages)
        if request != messages:
            break
        tokens = sum(o200k(message["content"]) + 4 for message in request)
        session.record_usage({"prompt_tokens": tokens})
    assert 0.88 * 8000 < tokens < 8000


def test_source_code_is_within_15_percent(o200k):
    for module in (argparse, inspect, json.decoder, random):
        text = inspect.getsource(module)
        assert estimate(text) == pytest.approx(o200k(text), rel=0.15)


@pytest.mark.parametrize("character", "xzA0 \n\t=]─中")
def test_a_run_of_one_character(character, o200k):
    assert estimate(character * 100_000) == pytest.approx(o200k(character * 2000) * 50, rel=0.3)


@pytest.mark.parametrize("character", "\0\b\ráה频※⭐📊▪—█\ufffd")
def test_a_run_of_a_rare_character_is_close(character, o200k):
    assert 0.87 < estimate(character * 2000) / o200k(character * 2000) < 1.3


@pytest.mark.parametrize("character", "á频⭐📊▪")
def test_bars_of_a_rare_character_do_not_pass_the_window(character, o200k):
    chart = "\n".join(f"week {week} {character * (8 + week)}" for week in range(12))
    assert unusual_text.fullest_request([chart], o200k, window=4000) <= 1


def test_sampling_sees_every_part_of_a_long_text():
    sparse, dense = PROSE["English"] * 3000, GENERATED["random Han"] * 100
    whole = estimate(sparse) + estimate(dense)
    for text in (sparse + dense, dense + sparse, sparse[:100_000] + dense + sparse[100_000:]):
        assert estimate(text) == pytest.approx(whole, rel=0.1)


def test_sampling_is_not_fooled_by_rows_of_equal_length():
    row = (PROSE["English"] * 10)[:512] + GENERATED["base64"][:512]
    assert estimate(row * 640) == pytest.approx(estimate(row) * 640, rel=0.1)


@settings(derandomize=True, deadline=None, database=None)
@given(st.text(st.characters(exclude_categories=())), st.sampled_from([1, 50, 5000]))
def test_any_text_gets_a_bounded_count(text, repeats):
    text *= repeats
    assert bool(text) <= estimate(text) <= 5 * len(text)


def test_a_count_does_not_depend_on_what_was_counted_before(monkeypatch):
    monkeypatch.setattr(estimator, "_MOST_COSTS", 5)
    wide = PROSE["Chinese"]
    same_bytes = wide.encode("utf-16-le").decode("latin-1")
    same_sample = ["word " * 5000, "x" * 20_000, "x" * 40_000]
    texts = [wide, same_bytes, *same_sample, *PROSE.values()]
    alone = []
    for text in texts:
        estimator.forget_costs()
        alone.append(estimate(text))
    assert [estimate(text) for text in texts for _ in range(2)] == [count for count in alone for _ in range(2)]
    assert len(estimator._costs) <= 5


def test_a_subclass_of_str_counts_as_its_text():
    class Text(str):
        __hash__ = None

    assert estimate(Text(PROSE["English"])) == estimate(PROSE["English"])


def test_a_text_has_one_symbol_and_one_pair_for_each_character():
    assert features.symbols_of("a 12345 é中😀") == b"a 01100 \xc3\xe4\xf0"
    assert features.pair_keys(b"achbjAC") == bytes([0x02, 0x23, 0x34, 0x45, 0x56, 0x67, 0x78])


@settings(derandomize=True, deadline=None, database=None)
@given(st.text(st.characters(max_codepoint=0xFFFF), max_size=300), st.text("aZ é中\uffee", min_size=4, max_size=4))
def test_a_key_depends_on_its_context_alone(before, four):
    def last_keys(text):
        by_length = [features.spelling_keys(features.symbols_of(text)), *features.sequence_keys(text)]
        assert all(len(keys) == len(text) and max(keys) < features.HASHES for keys in by_length)
        return [keys[-1] for keys in by_length]

    assert last_keys(before + four) == last_keys(four)


def test_every_key_has_a_cost():
    assert tuple(map(len, tables.load_tables())) == tables.SIZES


def test_a_message_is_the_sum_of_its_parts():
    said, call = Part("assistant", "Let me look."), Part("call", '{"path": "a.txt"}', tool="read_file")
    result, image = Part("result", "done", tool="read_file"), Part("media", "{}", tokens=700)
    message = Message("assistant", [said, call, result, image], {})
    assert Counter().message(message) == message.tokens == 4 + said.tokens + call.tokens + result.tokens + 700
    assert call.tokens == estimate(call.text) + estimate("read_file")
    assert result.tokens == estimate("done")


def test_estimating_does_not_import_tiktoken():
    code = "import sys, resultstore.tokens as t; t.Counter().text('hello'); sys.exit('tiktoken' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize("text", ["", "<|endoftext|>", "a\ud800b", inspect.getsource(argparse)], ids=len)
def test_exact_counts_equal_o200k(text, o200k):
    assert Counter(exact=True).text(text) == o200k(text)


@pytest.mark.parametrize(("character", "per_token"), [(" ", 128), ("x", 8), ("\n", 16)])
def test_exact_counts_survive_huge_runs(character, per_token, o200k):
    assert Counter(exact=True).text(character * 1_100_000) == pytest.approx(1_100_000 / per_token, rel=0.01)


@pytest.mark.parametrize("hangs", [True, False])
def test_without_a_vocabulary_it_estimates_and_warns_once(hangs, unloaded, monkeypatch, caplog):
    over, attempts = threading.Event(), []

    def get_encoding(name):
        attempts.append(name)
        over.wait(30 if hangs else 0)
        raise OSError("proxy user:secret refused")

    monkeypatch.setattr(tiktoken, "get_encoding", get_encoding)
    monkeypatch.setattr(exact, "LOAD_SECONDS", 0.2)
    with ThreadPoolExecutor(4) as pool:
        counts = list(pool.map(lambda text: Counter(exact=True).text(text), PROSE.values()))
    over.set()
    assert counts == [estimate(text) for text in PROSE.values()]
    assert len(attempts) == len(caplog.records) == 1
    assert "TIKTOKEN_CACHE_DIR" in caplog.text
    assert "secret" not in caplog.text
