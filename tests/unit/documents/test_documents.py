import codecs
import gzip
import json
import random
import sys
from collections import Counter

import pytest
import yaml

from plugins.module_utils._engine.documents import parse_text, read_file, stream_objects
from plugins.module_utils._engine.documents.reader import MAX_DEPTH, MAX_SIZE
from plugins.module_utils._engine.errors import InputError

PODS = [
    {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": f"web-{n}", "labels": {"é": '"]},\\'}}, "spec": {"n": n}}
    for n in range(5)
]
BARE = [{key: value for key, value in pod.items() if key not in ("kind", "apiVersion")} for pod in PODS]
LIST = {"apiVersion": "v1", "items": PODS, "kind": "List", "size": 12345.678}
KIND_FIRST = {"kind": "PodList", "apiVersion": "v1", "items": BARE}
KIND_LAST = {"apiVersion": "v1", "items": BARE, "kind": "PodList"}
LOG = (
    "==== START logs for container app of pod default/web-0 ====\n"
    '{"kind": "Pod", "level": "info"}\n[ \x00 {{ no newline==== END logs for container app of pod default/web-0 ====\n'
)
DUMPS = {
    "list": json.dumps(LIST, indent=4),
    "compact list": json.dumps(LIST, separators=(",", ":"), ensure_ascii=False),
    "kind first": json.dumps(KIND_FIRST),
    "kind last": json.dumps(KIND_LAST),
    "array": json.dumps(PODS),
    "array of lists": json.dumps([KIND_LAST]),
    "concatenated": "".join(map(json.dumps, PODS)),
    "captured warning": "Warning: v1 Endpoints is deprecated\n" + json.dumps(LIST),
    "cluster-info": f'{json.dumps(KIND_FIRST)}\n{LOG}{LOG}{{"kind": "EventList", "items": null}}\n{LOG}',
    "yaml list": yaml.safe_dump(LIST),
    "yaml kind last": yaml.safe_dump({"kind": "NodeList", "items": []}) + "---\n" + yaml.safe_dump(KIND_LAST),
    "yaml documents": "---\n# nothing\n---\n" + yaml.safe_dump_all(PODS),
    "yaml with quoted keys": yaml.safe_dump(LIST).replace("apiVersion:", '"apiVersion":'),
    "yaml sequence": yaml.safe_dump(PODS),
    "yaml flow": "---\n" + yaml.safe_dump(LIST, default_flow_style=True),
    "yaml cluster-info": f"{yaml.safe_dump(KIND_LAST)}{LOG}---\nitems: []\nkind: EventList\n",
}


@pytest.fixture
def saved(tmp_path):
    def save(content):
        path = tmp_path / "file"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return str(path)

    return save


@pytest.fixture(params=["libyaml", "pure Python"])
def either_parser(request, monkeypatch):
    if request.param == "pure Python":
        monkeypatch.delattr(yaml, "CSafeLoader", raising=False)


@pytest.mark.usefixtures("either_parser")
@pytest.mark.parametrize(
    ("source", "documents"),
    [
        ("a: 1\n---\n---\n# only a comment\n---\nb: 2\n", [{"a": 1}, {"b": 2}]),
        ('{"a": 1e3}\n{\n\t"b": "\\ud83d\\ude00"}', [{"a": 1000.0}, {"b": "\U0001f600"}]),
        ('{"a": 1, # a comment\n}', [{"a": 1}]),
        ("[2024-01-01T00:00:00Z, 2024-01-01, 12:30, =]", [["2024-01-01T00:00:00Z", "2024-01-01", "12:30", "="]]),
        (
            "[yes, Off, ~, '1', !!str 2, 0644, 1_000, -0.5, 100m]",
            [[True, False, None, "1", "2", 420, 1000, -0.5, "100m"]],
        ),
        ("1: a\non: b\nempty:\ntext: |\n  5\n", [{"1": "a", "on": "b", "empty": None, "text": "5\n"}]),
        ("a: &x {b: 1, c: 2}\nd: {c: 3, <<: *x}", [{"a": {"b": 1, "c": 2}, "d": {"b": 1, "c": 3}}]),
        ("a: &x 1\n---\nb: &x 2\nc: *x", [{"a": 1}, {"b": 2, "c": 2}]),
        ('"a": 1\n"b": 2', [{"a": 1, "b": 2}]),
        ('\ufeff{"a": 1}', [{"a": 1}]),
        ("\ufeffa: 1", [{"a": 1}]),
        ("", []),
    ],
)
def test_text_is_read_as_kubernetes_reads_it(source, documents):
    assert parse_text(source, "policy") == documents


@pytest.mark.usefixtures("either_parser")
@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("profiles:\n- name: a\n  name: b\n", r"policy, line 3: the key profiles\[0\].name is repeated"),
        ('{"profiles": [{"name": 1, "name": 2}]}', r"the key profiles\[0\].name is repeated"),
        ("a:\n\tb: 1", "Line 2 is indented with a tab"),
        ("```yaml\na: 1\n```", "Line 1 is a Markdown fence"),
        ("a: 1\nb:\xa02\nc: 3", "Line 2 has a no-break space"),
        ('// mine\n{\n"a": 1}', "Line 1 is a // comment"),
        ('{\n"a": 1\n"b": [2, 3, 4, 5, 6, 7, 8, 9]}', "line 3: not valid JSON"),
        ("a: {{ value }}", "template"),
        ("a: !vault x", "the tag !vault"),
        ("a: &x [*x]", "levels deep"),
        ("a: *x", "undefined alias: quote"),
        ("a: &x 1\nb: &x 2", "line 2: .*duplicate anchor"),
        ('a: "\\UFFFFFFFF"', "escape"),
        ("a: \x07", "control characters"),
        ("a: \ud800", "control characters"),
    ],
)
def test_faulty_text_is_refused_with_its_place(source, message):
    with pytest.raises(InputError, match=message):
        parse_text(source, "policy")


@pytest.mark.usefixtures("either_parser")
@pytest.mark.parametrize("source", ["token: hunter2: x", "token: *hunter2", "token: 'hunter2"])
def test_an_error_does_not_quote_a_value(source):
    with pytest.raises(InputError) as caught:
        parse_text(source, "kubeconfig")
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
@pytest.mark.parametrize("mark", ["", "\ufeff"])
@pytest.mark.parametrize("form", ["list", "yaml list"])
def test_every_encoding_reads_alike(saved, encoding, mark, form):
    path = saved((mark + DUMPS[form].replace("\n", "\r\n")).encode(encoding))
    assert read_file(path) == [LIST]
    assert list(stream_objects(path)) == PODS


@pytest.mark.usefixtures("either_parser")
@pytest.mark.parametrize("read", [read_file, lambda path: list(stream_objects(path, chunk_size=100))])
@pytest.mark.parametrize("form", ["list", "yaml list"])
def test_bytes_of_another_encoding_are_refused_wherever_they_stand(saved, read, form):
    for before in ("", DUMPS[form] + "\n" * 20_000):
        with pytest.raises(InputError, match=r"file is not text in UTF-8.*Save it as UTF-8"):
            read(saved(before.encode() + "# café\n".encode("cp1252")))


@pytest.mark.parametrize("read", [read_file, lambda path: list(stream_objects(path))])
def test_a_file_that_is_no_document_is_named_for_what_it_is(saved, tmp_path, read):
    with pytest.raises(InputError, match="does not exist"):
        read(str(tmp_path / "absent"))
    with pytest.raises(InputError, match="Is a directory"):
        read(str(tmp_path))
    with pytest.raises(InputError, match="is compressed"):
        read(saved(gzip.compress(b"{}")))
    with pytest.raises(InputError, match="is compressed or binary"):
        read(saved(b"\x7fELF\x02\x01\x01\0\0\0\0"))


@pytest.mark.parametrize("form", DUMPS)
def test_every_form_of_dump_gives_the_same_objects(saved, form):
    path = saved(DUMPS[form])
    for size in (100_000, *range(70, 100)):
        assert list(stream_objects(path, chunk_size=size)) == PODS


def test_joined_files_that_each_have_a_byte_order_mark_are_refused_for_that(saved):
    with pytest.raises(InputError, match="Line 2 has a byte-order mark"):
        list(stream_objects(saved((codecs.BOM_UTF8 + json.dumps(LIST).encode() + b"\n") * 2)))


@pytest.mark.parametrize("read", [read_file, lambda path: list(stream_objects(path))])
@pytest.mark.parametrize("first", [LIST, PODS[0], KIND_FIRST])
@pytest.mark.parametrize("second", [LIST, PODS[0], KIND_FIRST])
def test_yaml_outputs_that_were_joined_are_told_where_the_separator_is_missing(saved, read, first, second):
    outputs = [yaml.safe_dump(output, sort_keys=False) for output in (first, second)]
    with pytest.raises(InputError, match=f"line {len(outputs[0].splitlines()) + 1}: .*a line with --- is missing"):
        read(saved("".join(outputs)))
    assert read(saved("---\n".join(outputs))) == read(saved(outputs[0])) + read(saved(outputs[1]))


@pytest.mark.parametrize("source", ["a: 1\na: 2", "a: {kind: x, kind: y}", '{"kind": "Pod", "kind": "Pod"}'])
def test_another_repeated_key_is_not_blamed_on_a_separator(saved, source):
    with pytest.raises(InputError, match=r"is repeated\.$"):
        list(stream_objects(saved(source)))


def test_an_empty_typed_list_is_reported(saved):
    kinds = []
    assert not list(stream_objects(saved('{"kind": "PodList", "items": []}'), kinds.append))
    assert kinds == ["Pod"]


@pytest.mark.parametrize("form", ["list", "kind first", "array", "yaml list"])
def test_a_list_that_is_cut_anywhere_is_refused(saved, form):
    whole = DUMPS[form]
    for length in range(3, whole.index("kind: List") + 10 if "yaml" in form else len(whole), 3):
        with pytest.raises(InputError):
            list(stream_objects(saved(whole[:length])))


def test_a_dump_that_ends_inside_a_log_is_refused(saved):
    with pytest.raises(InputError, match="cut short"):
        list(stream_objects(saved(DUMPS["cluster-info"][:-70])))


@pytest.mark.parametrize("write", [json.dumps, yaml.safe_dump])
def test_one_page_of_a_listing_is_refused(saved, write):
    with pytest.raises(InputError, match="continue token"):
        list(stream_objects(saved(write(KIND_LAST | {"metadata": {"continue": "more"}}))))


def test_a_fault_deep_in_a_dump_is_given_by_line(saved):
    faulty = DUMPS["cluster-info"] + DUMPS["list"].replace('"web-3"', "web-3")
    with pytest.raises(InputError, match=f"line {faulty[: faulty.index(': web-3')].count(chr(10)) + 1}:"):
        list(stream_objects(saved(faulty), chunk_size=100))


BOMB = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * 9)}]\n" for n in range(30))
CHAIN = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(MAX_DEPTH + 1))


@pytest.mark.parametrize("read", [read_file, lambda path: list(stream_objects(path))])
@pytest.mark.parametrize(
    ("source", "message"),
    [
        pytest.param(BOMB, "aliases", id="alias bomb"),
        pytest.param(CHAIN, "levels deep", id="nested by aliases"),
        pytest.param("a: " + "[" * 500_000, "levels deep|nesting depth", id="nested flow"),
        pytest.param("- " * 500_000, "levels deep", id="nested block"),
        pytest.param('{"a":' * 500_000, "levels deep", id="nested json"),
    ],
)
def test_a_document_past_the_limits_is_refused(saved, read, source, message):
    with pytest.raises(InputError, match=message):
        read(saved(source))


@pytest.mark.usefixtures("either_parser")
@pytest.mark.parametrize(
    "write",
    [
        pytest.param(lambda n: json.dumps([0] * (n - 1)), id="json"),
        pytest.param(lambda n: "[]" * n, id="json documents"),
        pytest.param(lambda n: "- 0\n" * (n - 1), id="list"),
        pytest.param(lambda n: "".join(f"k{key}: 0\n" for key in range(n - 1)), id="mapping"),
        pytest.param(lambda n: "--- 0\n" * n, id="documents"),
        pytest.param(lambda n: "- &a 0\n" + "- *a\n" * (n - 2), id="aliases"),
    ],
)
def test_the_values_of_a_whole_text_are_limited_in_every_form(write):
    assert parse_text(write(50), "policy", 50)
    with pytest.raises(InputError, match=r"policy.*more than 50 values"):
        parse_text(write(51), "policy", 50)


def test_yaml_is_not_parsed_far_beyond_its_limit():
    with pytest.raises(InputError, match="line 101: more than 50 values"):
        parse_text("#\n" + "- 0\n" * 10_000 + "]", "policy", 50)


def test_a_huge_document_is_refused():
    with pytest.raises(InputError, match="larger than"):
        parse_text("#" * (MAX_SIZE + 1), "policy")


@pytest.mark.parametrize("write", [json.dumps, yaml.safe_dump])
def test_size_is_limited_for_each_object_and_not_for_a_dump(saved, write):
    def dump(count, size):
        pods = json.loads(json.dumps([PODS[0] | {"data": "FILLING"}] * count))
        return saved(write(pods).replace("FILLING", "x" * size))

    assert sum(1 for _ in stream_objects(dump(18, MAX_SIZE // 16))) == 18
    with pytest.raises(InputError, match="larger than"):
        list(stream_objects(dump(1, MAX_SIZE * 9 // 8)))


def test_json_needs_no_library_and_yaml_names_the_interpreter(monkeypatch):
    monkeypatch.setitem(sys.modules, "yaml", None)
    assert parse_text('{"a": 1}', "policy") == [{"a": 1}]
    with pytest.raises(InputError, match=f"PyYAML cannot be imported by {sys.executable}"):
        parse_text("a: 1", "policy")


@pytest.mark.usefixtures("either_parser")
def test_a_damaged_file_is_read_or_refused_with_our_error(saved):
    chance, outcomes = random.Random(1), Counter()
    scraps = [*"{}[]:,\"'\\\n\t&*!|>-#?%\0", "<<: ", "---\n", "&a ", "*a", "null", '"\\U', "kind: 1\n", "9" * 5000]
    for _ in range(400):
        source = chance.choice(list(DUMPS.values()))
        for _ in range(chance.randint(1, 3)):
            at = chance.randrange(len(source))
            source = source[:at] + chance.choice(scraps) + source[at + chance.randrange(9) :]
        for name, read in (("whole", read_file), ("streamed", lambda path: list(stream_objects(path)))):
            try:
                outcomes[name, "read"] += bool(read(saved(source)))
            except InputError as error:
                outcomes[name, "refused"] += 1
                assert "cannot be read" not in str(error)
    assert len(outcomes) == 4
    assert min(outcomes.values()) > 20
