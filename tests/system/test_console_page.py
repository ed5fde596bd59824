"""A clerk's day and a customer's, by touch, in headless Chromium at 800×480."""

import os
import re
import signal
import socket
import sqlite3
import subprocess
from contextlib import ExitStack, closing, contextmanager
from functools import cache
from itertools import count
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from penward.drivers.events import PenSample
from penward.drivers.simulators import SimulatedPad
from penward.edge.api.http.connections import MAX_CONNECTIONS
from penward.edge.capture.ink import to_samples
from penward.edge.cli.connection import connect
from penward.edge.protocol.decisions import check_decision
from penward.edge.protocol.errors import Refusal
from penward.edge.settings import load_settings
from penward.edge.store.folder import STORE_FILE
from penward.models import Signature, enrol
from penward.models.errors import UnlikeError
from penward.models.features import parametric
from penward.models.synthesis import SyntheticWriter
from penward.models.verifier.orientation import ORIENTATION_REASONS
from penward.models.verifier.reasons import REASONS
from penward.models.verifier.weights import shipped
from tests.system.console_rig import CHROMIUM, EVERY_POWER, TOKEN, Console, Screen, chromium, expect
from tests.system.rig import DOT, PENWARD, eventually

ADA = SyntheticWriter(15)
REFERENCES = [ADA.genuine(number) for number in range(5)]
LONG_NAMES = ["Wolfeschlegelsteinhausen " * 8 + ending for ending in ("senior", "junior")]
NAMES = ["Margaret Okafor", "Zoë Okafor", "ada", "busy", "forged", "locked", "paged", *LONG_NAMES]
NAMES += [f"customer-{number}" for number in range(300)]

_unused = count(10)


def genuine():
    return ADA.genuine(next(_unused))


def strangers():
    return SyntheticWriter(500 + next(_unused)).genuine(0)


@cache
def model():
    return enrol(REFERENCES)


@cache
def near_miss():
    """Rejected, yet like enough for staff to confirm: the middle one of those, so no margin is narrow."""

    def is_near(signature):
        try:
            return model().update_from(signature).origin == "overridden"
        except UnlikeError:
            return False

    near = sorted(filter(is_near, map(ADA.imitation, range(30))), key=lambda each: model().verify(each).score)
    return near[len(near) // 2]


@pytest.fixture(scope="module")
def browser():
    if CHROMIUM is None:
        pytest.skip("Chromium is not installed")
    with chromium() as running:
        yield running


@pytest.fixture(scope="module")
def fresh_install(tmp_path_factory):
    """A daemon that starts with nothing compiled."""
    compiled = tmp_path_factory.mktemp("compiled")
    console = Console(
        tmp_path_factory.mktemp("fresh"), EVERY_POWER, environment={"NUMBA_CACHE_DIR": str(compiled)}
    )
    console.launch()
    yield SimpleNamespace(console=console, compiled=compiled)
    console.kill()


@pytest.fixture(scope="module")
def shop(browser, tmp_path_factory):
    with SimulatedPad("summagraphics") as pad:
        settings = f'{EVERY_POWER}\n[pad]\ndriver = "summagraphics"\npath = "{pad.path}"'
        with Console(tmp_path_factory.mktemp("shop"), settings).stocked(NAMES, model()) as console:
            eventually(lambda: console.ask("status")["pad"] == "ready")
            yield SimpleNamespace(console=console, pad=pad)


@pytest.fixture
def console(shop):
    return shop.console


@pytest.fixture
def open_screen(browser):
    screens = []

    def open_one(url, **options):
        screens.append(Screen(browser, url, **options))
        return screens[-1]

    yield open_one
    for screen in screens:
        screen.page.close()
    assert [fault for screen in screens for fault in screen.faults] == []


@pytest.fixture(scope="module")
def kept_screens():
    """By address. They close with the browser."""
    return {}


def reused(screens, browser, url, greeting):
    if url in screens:
        screens[url].reopen(url)
    else:
        screens[url] = Screen(browser, url)
    screens[url].faults.clear()
    screens[url].shows(greeting)
    yield screens[url]
    assert screens[url].faults == []


@pytest.fixture
def staff(console, browser, kept_screens):
    yield from reused(kept_screens, browser, console.url, "Pad ready")


@pytest.fixture
def customer(console, browser, kept_screens):
    yield from reused(kept_screens, browser, console.customer_url, "Welcome")


@contextmanager
def sale(console, **fields):
    """A till's request for the pad. Gives the call that waits for its answer."""
    with connect(load_settings(console.settings)) as till:
        till.send("verify", {"id": f"sale-{next(_unused)}", "end": "button", "timeout_s": 200} | fields)
        yield till.receive


@contextmanager
def frozen(console):
    console.process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        console.process.send_signal(signal.SIGCONT)


def judge(console, writer, signature):
    return console.ask("verify", writer=writer, signature=signature.to_json())


def lock(console, writer):
    for _ in range(5):
        judge(console, writer, strangers())


def open_writer(screen, name):
    screen.press("Writers")
    screen.field("Find a writer").fill(name)
    expect(screen.page.locator("#writer-list li")).to_have_count(1)
    expect(screen.page.locator("#person-name")).to_have_text(name)


def everything_on(screen):
    """Hidden or not, with what is typed."""
    return screen.page.evaluate(
        "document.body.innerHTML + [...document.querySelectorAll('input')].map((input) => input.value)"
    )


def test_a_name_is_typed_on_the_screens_keys_and_signed_for_with_a_finger(console, staff):
    assert TOKEN not in staff.page.url
    staff.press(staff.field("This screen"), staff.field("What they sign for"), "àé@", "£")
    staff.spell("42")
    staff.press("Hide keys", staff.field("Writer"))
    staff.spell("zoe Ox")
    staff.press("Backspace")
    expect(staff.page.locator("#beside li")).to_have_text(["Zoë Okafor"])
    staff.check_usable()
    staff.press("Zoë Okafor")
    expect(staff.field("Writer")).to_have_value("Zoë Okafor")
    staff.press("Verify")
    expect(staff.page.locator("#prompt")).to_have_text("£42")
    staff.draw(genuine())
    assert staff.has_ink()
    staff.check_usable()
    staff.press("Done")
    staff.shows("The signature matches.")
    expect(staff.page.locator("#result-title")).to_be_focused()
    expect(staff.page.locator("#result-actions button")).to_have_text(["Close"])
    assert not staff.has_ink()
    [decision] = console.ask("history", writer="Zoë Okafor")["decisions"]
    assert (decision["source"], decision["prompt"]) == ("console", "£42")


def test_a_scanner_types_wherever_the_focus_is_and_a_pasted_tab_is_a_space(staff):
    staff.field("This screen").check()
    staff.page.keyboard.type("customer-17\n")
    staff.shows("Signing as customer-17")
    staff.press("Cancel")
    staff.begin("Verify", "Margaret\tOkafor\t")
    staff.shows("Signing as Margaret Okafor")


def test_a_clerk_settles_a_refused_sale_under_their_own_name(shop, staff, customer):
    console = shop.console
    staff.field("Writer").fill("half typ")
    with sale(console, id="sale-refused", writer="forged", prompt="Pay <b>£18.20</b>") as answer:
        customer.shows("Pay <b>£18.20</b>")
        expect(staff.button("Signing now forged")).to_be_visible()
        shop.pad.play(to_samples(near_miss()))
        eventually(customer.has_ink)
        customer.check_usable()
        customer.press("Done")
        decision = answer()
    assert check_decision(decision, console.ask("status")["public_key"]).prompt == "Pay <b>£18.20</b>"
    customer.shows("Not accepted")
    customer.check_usable()
    assert not customer.has_ink() and "forged" not in everything_on(customer)
    expect(staff.field("Writer")).to_have_value("half typ")
    expect(staff.field("Writer")).to_be_focused()

    staff.press("Rejected forged", "Show the signatures")
    expect(staff.button("Show them")).to_be_disabled()
    staff.spell("Jo")
    staff.press("Show them")
    staff.shows("Signature seen by Jo")
    staff.shows("from the signature on file")
    staff.shows("sale-refused")
    widths = "[...document.images].map((picture) => picture.naturalWidth > 0)"
    eventually(lambda: staff.page.evaluate(widths) == [True, True])
    staff.check_usable()
    staff.press("Confirm")
    staff.answer("Confirm it", "Priya")
    staff.press("Undo confirm", "Undo it")
    staff.shows("Confirmation undone by Priya.")
    staff.press("Dispute", "Dispute it")
    staff.shows("Disputed by Priya.")
    trail = console.ask("audit", decision="sale-refused")["events"]
    assert [(event["action"], event["staff"], event["via"]) for event in trail] == [
        ("view ink", "Jo", "console"),
        *((action, "Priya", "console") for action in ("confirm", "undo confirm", "dispute")),
    ]
    staff.press("Back")
    assert not staff.page.locator("img").count()


def test_a_confirmation_that_is_refused_says_so_until_it_is_read(console, staff):
    judge(console, "customer-7", strangers())
    staff.press("Rejected customer-7", "Confirm")
    staff.answer("Confirm it")
    expect(staff.page.locator("#result")).to_contain_text(
        re.compile("Not confirmed.*customer-7.*unlike", re.S)
    )
    staff.press("Back to the sale")
    expect(staff.page.locator("#sale-marks")).to_have_text("Rejected")


def test_a_tills_sale_can_be_watched_left_or_cancelled_after_a_question(console, staff):
    with sale(console, writer="ada") as answer:
        ticket = staff.page.locator("#ticket button")
        staff.press(ticket, "Back", ticket, "Cancel")
        staff.shows("Cancel this signature?")
        assert console.post("verify", writer="ada")["error"]["code"] == "busy"
        staff.press("Cancel it")
        with pytest.raises(Refusal, match="cancelled"):
            answer()
    expect(ticket).to_contain_text("Cancelled")


def test_three_confirmed_signatures_enrol_someone_who_has_no_model(console, staff):
    for signature, told in zip(REFERENCES, ("1 signature on", "2 signatures on", "Priya."), strict=False):
        staff.begin("Verify", "newcomer")
        staff.press("Sign once today")
        staff.sign(signature)
        staff.press("Staff check", "Confirm")
        staff.answer("Confirm it")
        staff.shows(told)
        staff.press("Back")
    assert console.ask("writer", writer="newcomer")["enrolled"]


def test_writers_are_found_by_any_part_of_a_name_and_described_in_words(staff):
    staff.press("Writers", "Next page")
    staff.shows("customer-20")
    rows = staff.page.locator("#writer-list li")
    for text, found in (("OKAFOR", NAMES[:2]), ("okafor margaret", NAMES[:1])):
        staff.field("Find a writer").fill(text)
        expect(rows).to_have_text(found)
    expect(staff.page.locator("#person-facts")).to_contain_text(
        re.compile("Fairly well: 5 signatures on file.*Enrolled.*Today.*Last visits")
    )
    staff.press(staff.page.get_by_text("What is compared"))
    staff.shows("It also takes")
    assert not re.search(r"\b[KL]\d|NoS|kernel", staff.page.locator("#person").inner_text())
    staff.check_usable()


def test_every_reason_kernel_and_feature_has_words(staff):
    manual = (Path(__file__).parents[2] / "docs" / "mqtt.md").read_text()
    listed = re.search(r"For a reject: (.*) For a retry: (.*)", manual).groups()
    rejects, retries = (set(re.findall("`(.+?)`", each)) for each in listed)
    assert rejects >= set(REASONS) and retries >= set(ORIENTATION_REASONS)
    told = staff.page.evaluate(
        """async ([rejects, retries, kernels, features]) => {
          const [words, model] = await Promise.all([import("/words.js"), import("/model.js")]);
          return {
            bare: [...rejects, ...retries].filter((each) => words.explain(each) === words.sentence(each)),
            noAdvice: retries.filter((reason) => words.advise(reason) === words.explain(reason)),
            vague: [
              ...kernels.filter((name) => model.comparisons({ [name]: 1 })[0][0] === "Other traits"),
              ...features.filter((name) => model.measurements([name]).includes("other traits")),
            ],
          };
        }""",
        [[*rejects], [*retries, "unlike the others"], [*shipped().kernels], [*parametric.NAMES]],
    )
    assert told == {"bare": [], "noAdvice": [], "vague": []}


def test_the_tab_key_reaches_each_control_in_order_and_shows_where_it_is(staff):
    staff.button("Sign").focus()
    for control in (
        *map(staff.button, ("Writers", "Decisions")),
        *map(staff.field, ("Writer", "What they sign for", "The pad")),
        *map(staff.button, ("Verify", "Enrol")),
    ):
        staff.page.keyboard.press("Tab")
        expect(control).to_be_focused()
        outline = "(node) => getComputedStyle(node.closest('.choice label') ?? node).outlineStyle"
        assert control.evaluate(outline) == "solid"
    staff.check_usable()


def test_decisions_are_paged_and_filtered_and_outlast_a_restore(console, staff, tmp_path):
    first = judge(console, "paged", genuine())
    assert console.cli("backup", tmp_path / "backup", stdin="a long passphrase\n" * 2).returncode == 0
    assert console.cli("restore", tmp_path / "backup", stdin="a long passphrase\n").returncode == 0
    later = [console.ask("verify", writer="paged", signature=DOT) for _ in range(55)]
    assert later[0]["epoch"] != first["epoch"]
    rows = staff.page.locator("#decision-list li")
    staff.press("Decisions")
    staff.field("Name or sale id").fill("PAGE")
    for page in ("Page 2", "Page 3"):
        staff.press("Older")
        staff.shows(page)
    expect(rows).to_have_count(6)
    staff.check_usable()
    staff.field("Outcome").select_option("Accepted")
    expect(rows).to_have_count(1)
    staff.press(staff.field("Day"))
    expect(staff.page.locator("#day:open")).to_be_visible()
    staff.page.keyboard.press("Escape")
    staff.field("Day").fill("2020-01-01")
    expect(rows).to_have_count(0)
    staff.field("Day").fill("")
    staff.field("Name or sale id").fill(first["id"])
    staff.press(rows.get_by_role("button"))
    expect(staff.page.locator("#sale-facts")).to_contain_text(first["id"])


def test_the_customers_address_in_a_staff_tab_leaves_nothing_of_the_staffs(console, staff):
    judge(console, "ada", genuine())
    expect(staff.page.locator("#beside")).to_contain_text("ada")
    staff.page.goto(console.customer_url)
    staff.shows("Welcome")
    assert ">ada<" not in everything_on(staff) and not staff.button("Writers").count()


def test_a_double_tap_does_one_thing_and_nothing_is_replaced_without_a_question(console, staff):
    lock(console, "customer-299")
    open_writer(staff, "customer-299")
    staff.shows("s left")
    places = {label: staff.centre(label) for label in ("Verify", "Unlock", "Enrol anew")}
    staff.press("Unlock")
    staff.answer("Unlock them")
    staff.shows("Unlocked customer-299.")
    expect(staff.button("Unlock")).to_be_disabled()
    assert staff.centre("Enrol anew") == places["Enrol anew"]
    staff.press("Enrol anew")
    staff.shows("Replace this person's signature?")
    expect(staff.page.locator("#question-name")).to_have_text("customer-299")
    staff.check_usable()

    staff.press("Back", "Sign", staff.field("This screen"))
    staff.field("Writer").fill("ada")
    place = staff.centre("Verify")
    place["x"] = 70  # where Cancel comes up
    staff.tap(place)
    staff.shows("Signing as ada")
    staff.tap(place, after_s=0.15)
    staff.sketch(genuine())
    expect(staff.button("Done")).to_be_enabled()
    staff.tap(place)
    staff.shows("Cancelled")


def test_every_request_replaces_the_last_verdict_and_a_lock_is_shown_while_it_lasts(shop, staff, customer):
    console = shop.console
    verdict, ticket = customer.page.locator("#result-title"), staff.page.locator("#ticket")
    lock(console, "locked")
    expect(ticket).to_contain_text("Rejected, and now locked")
    customer.shows("Signing is now locked")
    shop.pad.unplug()
    staff.shows("Pad absent")
    for writer, title in (("locked", "Locked"), ("nobody", "Not enrolled"), ("ada", "The pad is not ready")):
        judge(console, "ada", genuine())
        expect(verdict).to_have_text("Accepted")
        with pytest.raises(Refusal):
            console.ask("verify", writer=writer)
        expect(verdict).to_have_text(title)
        expect(ticket).to_contain_text(title)

    shop.pad.replug()
    staff.begin("Verify", "locked")
    staff.shows("too many rejects in a row. Locked for")
    open_writer(staff, "locked")
    staff.shows("s left")
    staff.check_usable()
    with closing(sqlite3.connect(console.state / STORE_FILE)) as store, store:
        store.execute("UPDATE writers SET until = until - 30")  # the wait passes, and no event tells of it
    expect(staff.page.locator("#writers .badge")).to_have_count(0, timeout=10_000)
    staff.shows("Pad ready")


def test_after_a_dot_the_customer_is_advised_and_is_not_told_to_sign_until_the_pad_listens(shop, customer):
    with sale(shop.console, writer="ada") as answer:
        customer.shows("Please sign")
        shop.pad.play([PenSample(0.01 * at, 20, 20, at < 3) for at in range(5)])
        customer.press("Done")
        assert answer()["reason"] == "dot"
    customer.shows("Write your whole signature. Please wait")
    assert "sign again" not in customer.page.locator("body").inner_text().lower()
    with sale(shop.console, writer="ada"):
        expect(customer.page.locator("#sheet-hint")).to_contain_text("That was only a dot")
        customer.press("Cancel")
        customer.shows("Nothing was signed")


def test_unlike_signatures_store_nothing_and_a_reload_says_so(console, staff):
    staff.begin("Enrol", "\N{CYRILLIC SMALL LETTER A}da")
    staff.shows("It looks the same as “ada”")
    staff.press("Close")
    staff.begin("Enrol", "scribbler")
    asked_or_ended = staff.page.locator(".drawable #sheet, #result").filter(visible=True)
    for _ in range(12):
        expect(asked_or_ended).to_be_visible()
        if staff.button("Start again").count():
            break
        staff.sign(strangers())
        expect(staff.button("Done").and_(staff.page.locator(":enabled"))).to_have_count(0)
    expect(staff.page.locator("#result")).to_have_attribute("data-tone", "warn")
    staff.press("Start again")
    staff.sign_steps([*REFERENCES[:2], strangers(), *REFERENCES[3:]])
    staff.shows("Sign number 3 again")
    staff.shows("It was unlike the others")
    assert not staff.button("Skip").count()
    staff.page.reload()
    staff.shows("The enrolment was not finished")
    assert console.ask("writer", writer="scribbler")["references"] == 0


def slowly(signature):
    """Over 9 s, at 240 Hz."""
    t, at = np.arange(9 * 240) / 240, (signature.t - signature.t[0]) * 9 / signature.duration_s
    x, y, contact = (np.interp(t, at, channel) for channel in (signature.x, signature.y, signature.contact))
    return Signature(t, x, y, contact == 1)


def test_an_enrolment_of_long_signatures_outlasts_a_dot_a_pause_and_a_restart(console, open_screen):
    name, screen = "<script>alert(1)</script>", open_screen(console.url, fake_clock=True)
    screen.shows("Pad ready")
    screen.begin("Enrol", name)
    screen.press(screen.page.locator(".drawable #sheet"), "Done")
    screen.shows("Write your whole signature")
    screen.sign(slowly(REFERENCES[0]))
    screen.sign_steps(map(slowly, REFERENCES[1:4]), first=2)
    screen.shows("Signature 5 of 5")
    screen.wait(31)
    screen.shows("keeps the 4 signatures")
    screen.press("Carry on")
    console.stop()
    screen.shows("The terminal is not answering")
    console.start()
    screen.sign_steps([slowly(REFERENCES[4])], first=5)
    screen.shows("Their signature is on file")
    expect(screen.page.locator("#result-name")).to_have_text(name)
    assert console.ask("writer", writer=name)["references"] == 5


def test_a_resting_hand_blocks_neither_the_finger_nor_done_and_a_flick_swallows_no_tap(console, staff):
    staff.begin("Verify", "customer-5")
    staff.shows("Signing as")
    hand = {"x": 700, "y": 350, "id": 1}
    staff.touch("touchStart", hand)
    for step in range(12):
        finger = {"x": 100 + 20 * step, "y": 250 + step % 2 * 30, "id": 2}
        staff.touch("touchMove" if step else "touchStart", hand | {"x": 700 + step}, finger)
    staff.touch("touchEnd", finger)
    done = staff.centre("Done") | {"id": 2}
    with staff.page.expect_request("**/v1/verify") as sent:
        staff.touch("touchStart", hand, done)
        staff.touch("touchEnd", done)
    staff.touch("touchEnd")
    [stroke] = sent.value.post_data_json["signature"]
    assert len(stroke["points"]) > 10 and max(point["x"] for point in stroke["points"]) < 400

    staff.press("Sign again")
    staff.shows("Signing as")
    for step in range(8):
        staff.touch("touchMove" if step else "touchStart", {"x": 100 + 60 * step, "y": 250})
    staff.touch("touchEnd")
    staff.tap(done, after_s=0.1)
    expect(staff.page.locator("#result")).to_be_visible(timeout=10_000)


def test_a_stylus_sends_its_pressure_and_whatever_touched_before_it_is_dropped(staff):
    staff.begin("Verify", "customer-6")
    staff.shows("Signing as")
    staff.drag("mouse", {"x": 600, "y": 300}, {"x": 700, "y": 320})
    expect(staff.button("Done")).to_be_enabled()
    staff.drag("pen", *({"x": 100 + 20 * step, "y": 250, "force": 0.25} for step in range(6)))
    staff.tap({"x": 650, "y": 300})
    with staff.page.expect_request("**/v1/verify") as sent:
        staff.press("Done")
    [stroke] = sent.value.post_data_json["signature"]
    assert {point["pressure"] for point in stroke["points"]} == {0.25}


def test_a_stuck_daemon_shows_as_busy_and_then_as_silent_and_cancel_says_it_is_too_late(console, open_screen):
    screen = open_screen(console.url, fake_clock=True, color_scheme="dark")
    screen.shows("Pad ready")
    screen.begin("Verify", "busy")
    screen.sketch(genuine())
    with frozen(console):
        screen.page.clock.pause_at(screen.page.evaluate("Date.now() / 1000 + 1"))
        screen.press("Done")
        screen.shows("Checking…")
        screen.press("Cancel")
        screen.shows("Too late to cancel")
        screen.wait(6)
        screen.shows("The terminal is not answering")
        expect(screen.page.get_by_text("Pad ready")).to_be_hidden()
    screen.page.clock.resume()
    screen.shows("The signature matches.")
    screen.check_usable()


def test_idle_connections_leave_room_for_the_buttons(console, staff):
    with ExitStack() as idle:
        for _ in range(MAX_CONNECTIONS + 12):
            idle.enter_context(socket.create_connection(("127.0.0.1", console.port)))
        open_writer(staff, "customer-298")


def test_long_names_fit_and_differ_and_an_erased_one_is_gone_from_the_page(console, staff):
    staff.begin("Verify", LONG_NAMES[0])
    staff.sign(genuine())
    staff.shows("The signature matches.")
    staff.check_usable()
    seal, name = (staff.page.locator(part).bounding_box() for part in (".seal", "#result-name"))
    assert seal["y"] + seal["height"] <= name["y"]
    staff.press("Close")
    staff.field("Writer").fill(LONG_NAMES[0])
    staff.press("Writers")
    staff.field("Find a writer").fill("wolfe")
    for ending in ("senior", "junior"):
        expect(staff.page.locator("#writer-list").get_by_text(ending)).to_be_in_viewport(ratio=0.99)
    open_writer(staff, LONG_NAMES[0])
    staff.check_usable()
    staff.press("Erase")
    staff.answer("Erase for good")
    staff.shows("Erased.")
    assert not console.ask("writer", writer=LONG_NAMES[0])["enrolled"]
    eventually(lambda: "senior" not in everything_on(staff), patience_s=10)


def test_the_demo_prints_an_address_that_works_and_leaves_nothing_behind(open_screen, tmp_path):
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    command = [*PENWARD, "demo", "--console"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as demo:
        try:
            url = next(line.strip() for line in demo.stdout if "http://" in line)
            screen = open_screen(url + "”")
            screen.shows("This page needs its token")
            screen.page.goto(url)
            screen.shows("Recent decisions")
            assert list(tmp_path.iterdir())
        finally:
            demo.terminate()
        assert demo.wait() == 0
    screen.shows("The terminal is not answering")
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
def test_after_a_start_with_an_empty_cache_no_request_compiles_anything(fresh_install, open_screen):
    console, compiled = fresh_install.console, fresh_install.compiled
    eventually(lambda: "the console is on" in console.log.read_text(), patience_s=200)
    at_start = set(compiled.rglob("*.nbc"))
    screen = open_screen(console.url)
    screen.begin("Enrol", "ada")
    screen.sign_steps(REFERENCES)
    screen.press("Verify now")
    screen.sign(genuine())
    screen.shows("The signature matches.")

    accepted = genuine()
    for signature in (accepted, accepted, strangers(), slowly(genuine())):
        judge(console, "ada", signature)
    assert console.ask("verify", writer="ada", signature=DOT, picture="png")["outcome"] == "retry"
    decision = judge(console, "ada", near_miss())["id"]
    console.ask("receipt", decision=decision, reference=True, picture="png")
    console.ask("dispute", decision=decision)
    console.ask("confirm", decision=judge(console, "ada", genuine())["id"])
    assert at_start and set(compiled.rglob("*.nbc")) - at_start == set()
