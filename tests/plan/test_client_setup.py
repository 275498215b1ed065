"""The set-up keys when a sweep is planned: ids, names and refusals."""

import json
import random
import tomllib

import pytest

from matrix import BadInput, Message, Places, Request, Tool
from matrix.clients.setup import config_files, verify
from matrix.clients.setup.deliver import server_files
from matrix.types.setup import ClientSetup, KeptFile, McpServer
from matrix.util.live_files import FilesChanged

SKILL = "---\nname: test\ndescription: Runs the suite in the right order.\n---\nBody.\n"


@pytest.fixture
def arms(plan, user):
    user.write("AGENTS.md", "Be brief.")
    return lambda *overrides: plan("model=m", *overrides).arms


def test_an_id_follows_the_contents_and_not_the_path(arms, user):
    user.write("copy/RULES.md", "Be brief.")
    [plain], [first] = arms(), arms("client.instructions=AGENTS.md")
    assert arms("client.instructions=null")[0].id == plain.id != first.id
    assert arms("client.instructions=copy/RULES.md")[0].id == first.id
    user.write("AGENTS.md", "Be thorough.")
    assert arms("client.instructions=AGENTS.md")[0].id not in (plain.id, first.id)


def test_a_change_deep_in_a_folder_makes_another_arm(arms, user):
    user.write("skills/test/SKILL.md", SKILL)
    script = user.write("skills/test/bin/run", "one")
    ids = [arms("client.skills=skills")[0].id]
    for change in (lambda: script.write_text("two"), lambda: script.chmod(0o755)):
        change()
        ids.append(arms("client.skills=skills")[0].id)
    assert len(set(ids)) == 3
    assert arms("client.skills=skills/test")[0].id == ids[-1]  # a single skill


def test_an_edited_mcp_server_makes_another_arm_and_stops_the_old_one(arms, user):
    user.write("mcp.json", '{"mcpServers": {"a": {"command": "python3", "args": ["./a.py"]}}}')
    user.write("a.py", "one")
    [before] = arms("client.mcp=mcp.json")
    server_files(before.settings.client_setup)[0].begin_use()
    user.write("a.py", "other")
    with pytest.raises(FilesChanged, match="makes a new arm"):  # within the same run
        server_files(before.settings.client_setup)[0].begin_use()
    assert arms("client.mcp=mcp.json")[0].id != before.id


def test_an_upgraded_mcp_command_makes_another_arm_too(arms, user, monkeypatch):
    user.write("mcp.json", '{"mcpServers": {"a": {"command": "upgraded-server"}}}')
    (program := user.write("bin/upgraded-server", "one")).chmod(0o755)
    monkeypatch.setenv("PATH", str(program.parent), prepend=":")
    [before] = arms("client.mcp=mcp.json")
    server_files(before.settings.client_setup)[0].begin_use()
    program.write_text("other")
    with pytest.raises(FilesChanged, match="upgraded-server"):
        server_files(before.settings.client_setup)[0].begin_use()
    assert arms("client.mcp=mcp.json")[0].id != before.id


def test_the_order_of_a_files_settings_makes_another_arm(arms, user):
    user.write("a.json", '{"permission": {"*": "deny", "bash": "allow"}}')
    user.write("b.json", '{"permission": {"bash": "allow", "*": "deny"}}')
    user.write("c.yaml", "permission: {'*': deny, bash: allow}")
    assert len(arms("client=opencode", "client.settings=a.json,b.json,c.yaml")) == 2


def test_instructions_are_refused_without_the_file_that_they_import(arms, user):
    user.write("AGENTS.md", "Be brief.\nUse @pytest.fixture, and follow @home/style.md.")
    assert arms("client.instructions=AGENTS.md")
    user.write("home/style.md", "Tabs.")
    with pytest.raises(BadInput, match=r"imports @home/style\.md, which"):
        arms("client.instructions=AGENTS.md")
    assert arms("client.instructions=AGENTS.md", "client.files=home")


def test_names_are_short_but_distinct(arms, user):
    for name in ("a/AGENTS.md", "b/AGENTS.md", "long/way/terse.md"):
        user.write(name, name)
    swept = arms("client.instructions=null,a/AGENTS.md,b/AGENTS.md,long/way/terse.md")
    ends = ["null", "a/AGENTS.md", "b/AGENTS.md", "terse.md"]
    assert [arm.name for arm in swept] == [f"instructions={end}" for end in ends]


def test_a_label_makes_an_arm(arms):
    swept = arms("label=null,f16,q8_0")
    assert [arm.name for arm in swept] == ["label=null", "label=f16", "label=q8_0"]
    assert swept[0].id == arms()[0].id
    assert len({arm.id for arm in swept}) == 3


def test_a_set_up_can_be_saved_as_a_client(arms, user):
    user.write("conf/client/rules.md", "Be kind.")
    lines = "name: opencode\ninstructions: client/rules.md\nsettings: {lsp: False, a: {b: [1, x]}}"
    user.write("conf/client/mine.yaml", lines)
    setup = arms("client=mine")[0].settings.client_setup
    assert setup == ClientSetup("Be kind.", settings={"lsp": False, "a": {"b": [1, "x"]}})


def servers(**entry):
    return json.dumps({"mcpServers": {"a": entry}})


@pytest.mark.parametrize(
    ("overrides", "content", "complaint"),
    [
        ("client=pi,loop client.instructions=file", "x", "loop cannot take client.instructions"),
        ("client=pi_lean client.instructions=file", "x", "with profile=lean"),
        ("client.version=0.73.1 client.mcp=file", "{}", "client.mcp in version 0.73.1"),
        ("client=mini_swe_agent client.skills=file", "x", "cannot take client.skills$"),
        ("sandbox=none client.env.A=1", "", "client.env needs a jail"),
        ("client.instructions=absent.md", "", "no such file"),
        ("client.instructions=file", " \n", "is empty"),
        ("client.instructions=file", "@other.md", "no text of its own"),
        ("client.instructions=file", b"\xff\xfe", "not UTF-8"),
        ("client.system_prompt=file", "Be kind.".encode("utf-16-le"), "save it as UTF-8"),
        ("client.system_prompt=folder", "", "must be a file"),
        ("client.files=file", "x", "must be a folder"),
        ("client.files=.", "", "would show the agent"),
        ("client.skills=folder", "No header.", "a/SKILL.md must begin with a `name`"),
        ("client.settings=file", "[1]", "expected keys"),
        ("client.settings=file client.settings.a=1", "b: 2", "not as both"),
        ("client.settings=file.jsonc", '{\n// why\n"a": 1}', "line 2: .* no comments"),
        ("client.mcp=file", "{", "client.mcp=file: broken JSON in line 1"),
        ("client.mcp=file", "{}", 'expected {"mcpServers"'),
        ("client.mcp=file", servers(url="http://127.0.0.1:9"), "cannot reach a URL"),
        ("client.mcp=file", servers(command="npx"), "needs the network"),
        ("client.mcp=file", servers(command="./gone"), "does not exist"),
        ("client.mcp=file", servers(command="sh", cwd="x"), "has `cwd`"),
    ],
)
def test_what_cannot_work_is_refused_at_planning(arms, user, overrides, content, complaint):
    user.write("file", content)
    user.write("file.jsonc", content)
    user.write("folder/a/SKILL.md", content)
    with pytest.raises(BadInput, match=complaint):
        arms(*overrides.split())


def missing(setup, text, role="system"):
    return [*verify.missing(setup, Places(), Request((Message(role, (text,)),)))]


def test_proof_allows_for_layout_but_not_for_a_cut_or_a_chance_word():
    setup = ClientSetup("- Use <b> & 'c'.\nSecond line.")
    assert not missing(setup, "  - Use &lt;b&gt; &amp;\n  &apos;c&apos;. Second line.")
    assert "Second line." in missing(setup, "- Use <b> & 'c'. [cut]")[0]
    assert missing(ClientSetup(system_prompt="Be brief."), "Be brief.", "user")
    skills = ClientSetup(skills={"test/SKILL.md": KeptFile(SKILL)})
    assert missing(skills, "Always test.\n- test your work")
    assert not missing(skills, "Skills:\n- test\n- other")


def test_proof_of_a_line_does_not_depend_on_the_next():
    text = "ΠΑΝΤΑ ΣΥΝΤΟΜΟΣ\nStraße 日本語"
    assert not missing(ClientSetup(text), text)


def test_one_skill_does_not_stand_for_another_that_begins_alike():
    start = "Use this skill whenever the user wants to work with"
    skills = {
        f"{name}-files/SKILL.md": KeptFile(f"---\nname: {name}\ndescription: {start} {name}\n---")
        for name in ("pdf", "xlsx")
    }
    listed = f"<name>pdf</name><description>{start}</description>"
    assert missing(ClientSetup(skills=skills), listed) == [
        "the request does not list the skill xlsx"
    ]
    assert not missing(ClientSetup(skills=skills), f"{listed}\n- xlsx-files")


@pytest.mark.parametrize(("server", "tool"), [("todo", "todowrite"), ("git", "git-hub_search")])
def test_another_tool_does_not_stand_for_a_server_that_never_started(server, tool):
    setup = ClientSetup(mcp=dict.fromkeys([server, "Git_Hub"], McpServer("false")))
    request = Request((), tools=(Tool(tool, "", {}), Tool("git_hub_read", "", {})))
    [problem] = verify.missing(setup, Places(mcp_prefix="{server}_"), request)
    assert f"MCP server {server}," in problem


def test_any_config_survives_being_written_as_toml():
    rng = random.Random(0)

    def text():
        return "".join(rng.choices("a. \"'\\\n\x00\x7f=#é😀", k=rng.randrange(5)))

    def value(depth):
        nested = [table(depth - 1), [value(depth - 1)]] if depth else []
        return rng.choice([text(), rng.randrange(99), rng.random() * 1e20, True, *nested])

    def table(depth):
        return {text(): value(depth) for _ in range(rng.randrange(3))}

    for config in (table(2) for _ in range(300)):
        assert tomllib.loads(config_files.spell("config.toml", config)) == config
