"""The gateway: with OpenAI's own client, with requests that it must refuse, and in a real browser."""

import json
import math
import re
import urllib.error
import urllib.request

import openai
import pytest
from cluster import Cluster, eventually
from conftest import ROOT, run_code, tool, write_records
from playwright.sync_api import expect, sync_playwright

import zoey

pytestmark = pytest.mark.filterwarnings("ignore:deprecated:DeprecationWarning")  # as OpenAI calls its own completions

SECRET = "0123456789abcdef"
PROMPT = "The value of the expression is"
MARKUP = '<img src="x" onerror="document.title=1"><script>document.title=2</script>'
APP = "https://app.example"


def fetch(cluster, path, body=None, **headers):
    data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
    headers = {"Authorization": f"Bearer {SECRET}"} | headers
    request = urllib.request.Request(
        f"http://{cluster.address('spare')}{path}", data, headers, method=headers.pop("method", None)
    )
    try:
        response = urllib.request.urlopen(request)
    except urllib.error.HTTPError as error:
        response = error
    except urllib.error.URLError:
        return None, {}, b""
    with response:
        return response.status, response.headers, response.read()


def start_gateway(cluster, **settings):
    calls = {f"call_{name}": cluster.address(name) for name in ("trainer", "teacher", "checkpoint")}
    decoders = [cluster.address("decoder"), cluster.address("decoder2")]  # the second is never there
    return cluster.start("gateway", port=cluster.ports["spare"], call_decoder=decoders, **calls | settings)


@pytest.fixture(scope="module")
def served(tmp_path_factory, english):
    folder = tmp_path_factory.mktemp("gateway")
    (folder / "secret").write_text(SECRET)
    with Cluster(folder / "run", secret_file=folder / "secret") as cluster:
        start_gateway(cluster, allow_host="zoey.example", allow_origin=APP)
        eventually(lambda: fetch(cluster, "/v1/score", {"text": "a"})[0] == 503)
        cluster.start_all(f"--held-out={write_records(folder / 'held.jsonl', english[:5])}")
        for text in ("".join(english[5:20]), "".join(english[20:]), MARKUP):
            cluster.feed(text, wait=True)
        eventually(lambda: cluster.status("decoder").tokens_seen == cluster.status("trainer").tokens_seen)
        yield cluster


@pytest.fixture
def client(served):
    with openai.OpenAI(base_url=f"http://{served.address('spare')}/v1", api_key=SECRET, max_retries=0) as opened:
        yield opened


@pytest.fixture
def model(served):
    return zoey.Organism.load(served.folder)


def test_a_completion_is_the_librarys_streamed_or_not(client, model):
    assert [each.id for each in client.models.list()] == ["zoey"]
    asked = {"model": "zoey", "prompt": PROMPT, "max_tokens": 10, "seed": 3, "top_p": 0.8, "logprobs": 3}
    whole, expected = (
        client.completions.create(**asked),
        model.generate(PROMPT, max_tokens=10, temperature=1, seed=3, top_p=0.8),
    )
    (choice,), usage = whole.choices, whole.usage
    assert (choice.text, choice.finish_reason) == (expected.text, "length")
    assert (usage.prompt_tokens, usage.completion_tokens, usage.total_tokens) == (6, 10, 16)
    assert "".join(choice.logprobs.tokens) == choice.text and choice.logprobs.text_offset[0] == len(PROMPT)
    (first,) = model.tokenizer.encode(choice.logprobs.tokens[0])
    assert choice.logprobs.token_logprobs[0] == pytest.approx(math.log(model.distribution(PROMPT)[first]))
    assert [*choice.logprobs.top_logprobs[0]][:3] == [each.token for each in model.predict(PROMPT, 3)]

    *chunks, last = client.completions.create(**asked, stream=True, stream_options={"include_usage": True})
    pieces = [chunk.choices[0] for chunk in chunks]
    assert len(pieces) > 5 and "".join(each.text for each in pieces) == choice.text
    assert [logprob for each in pieces for logprob in each.logprobs.token_logprobs] == choice.logprobs.token_logprobs
    assert ([each.finish_reason for each in pieces[-2:]], last.usage) == ([None, "length"], usage)


def test_stop_echo_and_several_choices(client, model):
    text, asked = model.generate(PROMPT, max_tokens=12).text, {"model": "zoey", "prompt": PROMPT, "temperature": 0}
    stop = text[len(text) // 2 :][:9]
    pieces = [
        each.choices[0] for each in client.completions.create(**asked, stop=[stop, "zz"], stream=True, logprobs=0)
    ]
    assert (
        "".join(each.text for each in pieces)
        == text[: text.index(stop)].rstrip()
        == "".join(token for each in pieces for token in each.logprobs.tokens)
    )
    assert pieces[-1].finish_reason == "stop"

    (echoed,) = client.completions.create(**asked, echo=True, max_tokens=0, logprobs=1).choices
    assert echoed.text == PROMPT == "".join(echoed.logprobs.tokens)
    assert echoed.logprobs.token_logprobs == pytest.approx(
        [math.log(each.probability) for each in model.explain(PROMPT)[:-1]]
    )
    choices = client.completions.create(model="zoey", prompt=[PROMPT, "A"], n=2, seed=0).choices
    assert [each.index for each in choices] == [0, 1, 2, 3]
    assert choices[0].text != choices[1].text and choices[2].text != choices[3].text


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    ("asked", "words"),
    [
        ({"max_tokens": 5000}, "max_tokens must be"),
        ({"top_p": 2}, "top_p must be"),
        ({"temperature": -1}, "temperature must be"),
        ({"logprobs": 2**40}, "logprobs"),
        ({"prompt": [1, 2]}, "not ids"),
        ({"suffix": "end"}, "no suffix"),
        ({"n": 1000}, "may come to"),
    ],
)
def test_a_bad_request_names_its_fault(client, asked, words, stream):
    with pytest.raises(openai.BadRequestError, match=words):
        client.completions.create(**{"model": "zoey", "prompt": PROMPT, "stream": stream} | asked)


def test_the_manuals_examples(served, tmp_path):
    shell, python = re.findall(
        r"```\w+\n(.*?)```",
        (ROOT / "docs/gateway.md").read_text().replace("127.0.0.1:8000", served.address("spare")),
        re.DOTALL,
    )
    assert run_code("python", python.replace("the secret, if there is one", SECRET), tmp_path).strip()
    tool("curl")
    assert (
        json.loads(run_code("sh", f"{shell.splitlines()[1]} -H 'Authorization: Bearer {SECRET}'", tmp_path))["tokens"]
        == 7
    )


def test_score(served, model):
    text = "The value, in 東京."
    scored = json.loads(fetch(served, "/v1/score", {"text": text, "by_token": True})[2])
    assert scored["perplexity"] == pytest.approx(model.score([text])[0].perplexity)
    assert "".join(each["text"] for each in scored["by_token"]) == text
    assert 2 ** (sum(each["bits"] for each in scored["by_token"]) / scored["tokens"]) == pytest.approx(
        scored["perplexity"], 1e-4
    )
    for body, status in (
        (b"{", 400),
        ({"txet": "a"}, 400),
        (b'{"text": "\xff"}', 400),
        (b" " * (9 << 20), 413),
        (None, 405),
    ):
        answer = fetch(served, "/v1/score", body)
        assert answer[0] == status and json.loads(answer[2])["error"]["message"]


def test_who_may_call(served):
    own = f"http://{served.address('spare')}"
    for headers, status in (
        ({}, 200),
        ({"Authorization": "Bearer wrong"}, 401),
        ({"Host": "rebound.example"}, 403),
        ({"Host": "localhost.rebound.example:80"}, 403),
        ({"Host": "zoey.example:443", "Origin": "https://zoey.example:443"}, 200),
        ({"Origin": own}, 200),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
        ({"Origin": APP}, 200),
    ):
        answer = fetch(served, "/v1/status", **headers)
        assert answer[0] == status, headers
        assert answer[1]["Access-Control-Allow-Origin"] == (APP if headers.get("Origin") == APP else None)
    asking = {"Origin": APP, "Authorization": "", "Access-Control-Request-Headers": "authorization"}
    status, headers, _ = fetch(served, "/v1/completions", method="OPTIONS", **asking)
    assert (status, headers["Access-Control-Allow-Headers"]) == (204, "authorization")


def test_it_does_not_listen_beyond_loopback_without_a_secret(cluster):
    assert start_gateway(cluster, host="0.0.0.0").wait(60) == 2
    assert "needs ZOEY_SECRET" in cluster.log("gateway")


@pytest.mark.parametrize("width", [1200, 380])
def test_the_page(served, model, width):
    url, requests, errors = f"http://{served.address('spare')}/", [], []
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=tool("chromium")) as browser:
        page = browser.new_page(viewport={"width": width, "height": 900})
        page.on("request", lambda request: requests.append(request.url))
        page.on("pageerror", lambda error: errors.append(error))
        expect.set_options(timeout=60_000)
        page.goto(url)
        expect(page.locator("#state")).to_have_text("locked")
        page.fill("#secret", SECRET)
        page.click("#login button")

        expect(page.locator("#latest")).to_have_text(MARKUP)
        status = served.status("trainer")
        expect(page.locator("#held-out")).to_have_text(f"{status.held_out_perplexity:,.1f}")
        assert len(page.get_attribute("#curve polyline", "points").split()) == len(status.held_out) >= 3
        assert page.locator("#programs tr").count() == 16 and "Decoder" in page.inner_text("#peers")

        page.fill("#prompt", prompt := MARKUP + PROMPT)
        page.click("#complete")
        expect(page.locator("#result")).to_have_text(prompt + model.generate(prompt).text)
        colours = page.eval_on_selector_all(
            "#result span", "all => all.map(each => getComputedStyle(each).backgroundColor)"
        )
        assert len({*colours}) > 10
        assert (page.title(), page.locator("main img, main script").count(), errors) == ("Zoey", 0, [])
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert all(each.startswith(url) for each in requests)
