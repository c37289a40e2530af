"""Search, verdict, hook and forget in languages besides English. All sentences are invented."""

# ruff: noqa: E501

import json
import random
import subprocess
import sys

import pytest

from memclaw.core.settings import LANGUAGE_CODES
from memclaw.language import NAMES, language_of
from memclaw.language.analyzer import terms_in
from memclaw.text.sentences import split_sentences

# For each language: notes, each with a question about it; then prompts that must get nothing.
SAMPLES = {
    "de": (
        {
            "Die Stromrechnung ist am 3. Werktag fällig.": "Wo ist die Rechnung?",
            "Die Suppe ist gut, wie die von Oma, und das ist das Rezept.": "Wie gehen die Suppen?",
            "Kannst du mir bitte sagen, wie viel die Häuser in Bremen kosten?": "Was kostet ein Haus?",
        },
        "wie ist das Wetter?|Kannst du mir bitte das Logo ändern?|mach weiter|Vielen Dank!",
    ),
    "es": (
        {
            "Pagamos el alquiler del piso, muchas gracias a Lía.": "¿Cuándo hay que pagar el alquiler?",
            "La contraseña del router está en la nevera.": "¿Dónde está la contrasena del router?",
            "Las reuniones con el dentista son los martes.": "¿Cuándo es la reunión con el dentista?",
        },
        "muchas gracias|vale, sigue|¿Dónde está la estación de tren?",
    ),
    "fr": (
        {
            "Nous avons réservé l'hôtel pour les vacances, merci Léa.": "Quel hôtel faut-il réserver ?",
            "Les chevaux de ma sœur sont à l'écurie.": "Où est le cheval de ma soeur ?",
            "Le thé vert est dans le placard.": "Où est-ce que j'ai mis le thé ?",
        },
        "merci beaucoup|d'accord, vas-y|Où est la gare la plus proche ?",
    ),
    "pt": (
        {
            "As reuniões do condomínio são no salão, muito obrigado.": "Onde é a reunião do condomínio?",
            "O gato tomou as vacinas na clínica do bairro.": "Quando o gato tomou a vacina?",
            "Pagamos o aluguel no banco.": "Como pagar o aluguel?",
        },
        "muito obrigado|pode continuar|Qual é a capital do Peru?",
    ),
    "ro": (
        {
            "Facturile de gaz sunt în sertar.": "Unde este factura de gaz?",
            "Pisica mănâncă doar pește, mulțumesc.": "Ce mananca pisica?",
        },
        "mulțumesc frumos|Unde este gara?",
    ),
    "tr": (
        {
            "Kitaplarımızı İzmir'deki depoya koyduk.": "izmir'de hangi kitap var?",
            "Elektrik faturasını çok geç ödedik.": "Elektrik faturası ne oldu?",
        },
        "çok teşekkür ederim|tamam, devam et|Bu hava çok mu soğuk?",
    ),
    "vi": (
        {
            "Tôi đã bán chiếc xe máy cũ cho anh Nam.": "Ai mua chiếc xe máy cũ?",
            "Mật khẩu wifi ở trên tủ lạnh.": "mat khau wifi la gi?",
        },
        "cảm ơn bạn nhiều|Cái bàn ở đâu?|Thời tiết ở Huế thế nào?",
    ),
    "ru": (
        {
            "Оплатили аренду до марта, спасибо.": "Что с арендой?",
            "Ёлку мы храним на даче в сарае.": "Где хранится елка?",
        },
        "большое спасибо|давай, продолжай|Что мы знаем о погоде на Кубе?",
    ),
    "el": (
        {
            "Ο λογαριασμός του ρεύματος είναι στο συρτάρι.": "Πού είναι οι λογαριασμοί;",
            "Η γάτα τρώει μόνο ψάρια.": "Τι τρωει η γατα;",
        },
        "ευχαριστώ πολύ|Πού είναι ο σταθμός;",
    ),
    "ar": (
        {
            "دَفَعْنَا الإِيجَارَ في البنك.": "أين دفعنا ايجار؟",
            "المفتاح والفاتورة في الدرج.": "أين الفاتورة؟",
        },
        "شكرا جزيلا|ما هو الطقس في عمان؟",
    ),
    "he": (
        {
            "שִׁלַּמְנוּ את השכירות בבנק.": "איפה שלמנו שכירות?",
            "החתולים אוכלים רק דגים, תודה.": "מה החתול אוכל?",
            "הדרכון נמצא במגירה של המטבח.": "מה יש במטבח?",
        },
        "תודה רבה|בסדר, תמשיך|מה מזג האוויר של חיפה?",
    ),
    "hi": (
        {
            "किताबें अलमारी में रखी हैं।": "मेरी किताब कहाँ है?",
            "बिजली का बिल दराज़ में है।": "दराज में क्या है?",
        },
        "बहुत धन्यवाद|दिल्ली में मौसम कैसा है?",
    ),
    "zh": (
        {
            "我的猫叫年糕。": "我的猫叫什么？",
            "数据库的密码在保险箱里，谢谢。": "数据库密码是什么？",
            "测试环境的 redis 端口是 6380。": "redis 的端口是多少？",
        },
        "谢谢你|好的，继续|我的雨伞在哪里？",
    ),
    "ja": (
        {
            "うちの猫はマグロが好きです。": "猫は何が好きですか？",
            "会議室のパスワードは引き出しにあります。": "パスワードはどこにありますか？",
            "家賃は毎月二十五日に銀行で払います。": "家賃はいつ払いますか？",
        },
        "ありがとうございます|はい、続けてください|駅はどこにありますか？",
    ),
    "ko": (
        {
            "고양이는 참치를 좋아합니다.": "고양이가 뭘 좋아해?",
            "회의실 비밀번호는 서랍에 있습니다.": "회의실의 비밀번호가 뭐야?",
            "차를 지하에 세웠습니다.": "차는 어디에 있어?",
        },
        "감사합니다|네, 계속해 주세요|우산은 어디에 있습니까?",
    ),
    "th": (
        {
            "แมวของฉันชอบกินปลาทู": "แมวชอบกินอะไร",
            "รหัสผ่านของธนาคารอยู่ในลิ้นชัก": "รหัสผ่านธนาคารอยู่ที่ไหน",
        },
        "ขอบคุณมากครับ|สถานีรถไฟอยู่ที่ไหน",
    ),
}  # fmt: skip


def injected(memory, prompt):
    messages = memory.on_before_llm([{"role": "user", "content": prompt}])
    return " ".join(message["content"] for message in messages[:-1])


def check(memory, code):
    notes, silent = SAMPLES[code]
    for at, question in enumerate(notes.values()):
        retrieval = memory.retrieve(question, record=False)
        first = [result.id for result in retrieval.results[:1]]
        seen = (question, retrieval.language, retrieval.verdict, first)
        assert seen == (question, code, "found", [f"episodes/{code}{at}.md"])
        assert f"{code}{at}.md" in injected(memory, question)
    assert [prompt for prompt in silent.split("|") if injected(memory, prompt)] == []


def write(store, code):
    for at, note in enumerate(SAMPLES[code][0]):
        store.note(f"{code}{at}", note)


@pytest.mark.parametrize("code", SAMPLES)
def test_a_question_is_answered_and_thanks_or_another_subject_get_nothing(store, code):
    write(store, code)
    check(store.open(), code)


def test_a_store_may_mix_languages(store):
    codes = ("de", "fr", "ru", "he", "ja", "th")
    for code in codes:
        write(store, code)
    store.note("kiln", "The kiln is fired on Fridays.")
    for code in codes:
        check(store.open(), code)
    assert store.ids("when is the kiln fired?")[0] == "episodes/kiln.md"


@pytest.mark.parametrize(
    ("note", "query"),
    [
        ("Оплатили аренду до марта.", "аренда"),
        ("שִׁלַּמְנוּ אֶתְמוֹל", "שלמנו"),
        ("كَتَبَ الرِّسَالَةَ", "رسالة"),
        ("我的猫叫年糕", "猫"),
        ("ฉันซื้อไข่ที่ตลาด", "ไข่"),
        ("Ο ΚΩΔΙΚΟΣ άλλαξε.", "κωδικός"),
        ("Die Häuser sind verkauft.", "Haus"),
        ("Die Stromrechnung ist bezahlt.", "Strom"),
        ("Stromrechnung bezahlt", "Rechnung"),
        ("Die Rechnung für den Strom ist bezahlt.", "Stromrechnung"),
        ("Chị Nguyễn ở Huế.", "Nguyen"),
        ("Mat khau o tren tu lanh.", "mật khẩu"),
    ],
)
def test_a_word_alone_is_found_in_another_form(store, note, query):
    store.note("other", "The kiln is fired on Fridays.")
    id, answer = store.note("note", note), store.retrieve(query)
    assert (answer["verdict"], answer["results"][0]["id"]) == ("found", id)
    assert answer["results"][0]["quote"]["highlights"]


def test_explain_names_the_language_and_the_setting_decides_a_bare_word(store):
    id = store.note("horses", "Chevaux vendus")
    shown = store.run("retrieve", "--explain", "Où sont les chevaux ?").stdout
    assert "French, by the query's words" in shown
    assert (store.retrieve("cheval")["language"], store.ids("cheval")) == ("en", [])
    store.write("config.yaml", "languages: [fr]\n")
    assert (store.retrieve("cheval")["language"], store.ids("cheval")) == ("fr", [id])
    assert store.retrieve("where is the horse?")["language"] == "en"
    assert sorted(LANGUAGE_CODES) == sorted(NAMES)


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("Welchen port hat der staging server?", "de"),
        ("¿Por qué falla load_keys en el deploy?", "es"),
        ("почему падает load_keys в staging", "ru"),
        ("My name is 田中", "en"),
        ("Los Angeles trip with José", "en"),
        ("run du -sh on the die cache", "en"),
        ("MIT license", "en"),
        ("hat size", "en"),
        ("Dan's birthday", "en"),
        ("import os", "en"),
        ("ok, danke", "de"),
        ("redis port", "en"),
    ],
)
def test_identifiers_and_names_do_not_change_the_language(text, code):
    assert language_of(text).code == code


def test_an_english_prompt_loads_no_other_language(store):
    store.note("kiln", "The kiln at the café is fired on Fridays.")
    store.note("miete", "Die Miete ist bezahlt. Оплатили аренду.")
    store.run("index")
    script = (
        "import sys; from memclaw import Memory; opened = []\n"
        "sys.addaudithook(lambda event, args: event == 'open' and opened.append(str(args[0])))\n"
        "prompt = [{'role': 'user', 'content': 'please run the tests for it'},"
        " {'role': 'assistant', 'content': 'Ran `pytest -q`: kiln.py thermostat timeout.'},"
        " {'role': 'user', 'content': 'when is the kiln fired?'}]\n"
        "print(len(Memory(sys.argv[1]).on_before_llm(prompt)))\n"
        "print([p for p in opened if 'language/other' in p.replace(chr(92), '/')])"
    )
    output = subprocess.check_output([sys.executable, "-c", script, store.path], text=True)
    assert output.split() == ["4", "[]"]


@pytest.mark.parametrize(
    ("gone", "kept", "subject"),
    [
        ("Die Häuser am See sind verkauft.", "Der Hausarzt ist im Urlaub.", "Haus"),
        ("Les chevaux sont dans le pré.", "Le chevalet est dans la cave.", "cheval"),
        ("Оплатили аренду до марта.", "Купили хлеб.", "аренда"),
        ("שילמנו על השכירות.", "קנינו לחם.", "שכירות"),
    ],
)
def test_forget_takes_a_subject_in_any_inflection(store, gone, kept, subject):
    store.note("note", f"{gone}\n\n{kept}\n\nThe kiln is fired on Fridays, and it is very hot.")
    store.run("forget", subject, "--yes")
    left = store.read("episodes/note.md")
    assert gone not in left and kept in left


def test_english_rules_learn_nothing_from_another_language(store):
    said = ["Never mind ist der Name von dem Album.", "Always ist die Marke, die ich nicht mag."]
    store.open().log([{"role": "user", "content": text} for text in said])
    store.open().consolidate(include_open=True)
    assert not [name for name in store.files() if "feedback_" in name]


@pytest.mark.parametrize(
    "sentences",
    [
        ["Die Miete ist am 3. Werktag fällig, z. B. per Karte.", "Das ist neu."],
        ["أين المفتاح؟", "في الدرج."],
        ["बिल दराज़ में है।", "चाबी नहीं है।"],
    ],
)
def test_where_a_sentence_ends(sentences):
    assert split_sentences(" ".join(sentences)) == sentences


def test_any_mixture_of_scripts_can_be_stored_and_asked(store):
    chance, letters = random.Random(13), json.dumps(SAMPLES, ensure_ascii=False) + "ـ\u0301%_" * 30
    texts = []
    for number in range(40):
        starts = chance.sample(range(len(letters) - 9), 6)
        texts.append("".join(letters[at : at + chance.randint(1, 9)] for at in starts))
        store.note(f"n{number}", texts[-1])
        assert terms_in(texts[-1]) == [t for piece in texts[-1].split() for t in terms_in(piece)]
    memory = store.open()
    for text in (*texts, "猫" * 5000, "กา " * 3000, "der " + "a" * 5000, "ـ", "\u0e48"):
        assert memory.retrieve(text, record=False).language in NAMES
