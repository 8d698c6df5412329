package skills_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/acpagent/acp-agent/acptest"
	"github.com/acpagent/acp-agent/turn"
	"github.com/acpagent/acp-agent/turn/tool/memory"
	"github.com/acpagent/acp-agent/turn/tool/skills"
)

func TestTheTwoLearningToolsFitTheirBudget(t *testing.T) {
	size := 0
	for _, extension := range []turn.Extension{memory.Extension{Dir: "unused"}, &skills.Extension{}} {
		features, err := extension.Open(t.Context(), turn.Workspace{})
		require.NoError(t, err)
		spec := features.Tools[0].Spec()
		compact, err := json.Marshal(map[string]any{"name": spec.Name, "description": spec.Description, "parameters": spec.Schema})
		require.NoError(t, err)
		size += len(compact)
	}
	t.Logf("%d bytes", size)
	require.LessOrEqual(t, size, 1100)
}

func TestWithoutSkillsThereIsNoPromptAndNoDirectory(t *testing.T) {
	f := newFixture(t)
	require.Empty(t, f.features().Prompt())
	f.open().refuses(load("deploy", ""), "no skill named")
	require.NoDirExists(t, f.path("own"))
}

func TestTheNearestSkillOfANameWins(t *testing.T) {
	f := newFixture(t)
	f.skill(".agents/skills/above-the-repository", "no")
	for _, dir := range []string{"own", "user", "repo/.claude/skills", "repo/.agents/skills", "repo/sub/.claude/skills"} {
		f.skill(dir+"/deploy", "from "+dir)
		_, list, _ := strings.Cut(f.features().Prompt(), "\n")
		require.Equal(t, "- deploy: from "+dir+"\n", list)
	}
}

func TestSkillsAreFoundAsPeopleSaveThem(t *testing.T) {
	f := newFixture(t)
	const text = "---\r\ndescription: Use when: asked\r\n---\r\nBody\r\n"
	f.write("user/bom/SKILL.md", "\uFEFF"+text)
	f.write("user/utf16/SKILL.md", "\xFF\xFE"+strings.Join(strings.Split(text, ""), "\x00")+"\x00")
	f.write("user/lower/skill.md", text)
	f.write("user/category/nested/SKILL.md", text)
	f.write("user/category/too/deep/SKILL.md", text)
	f.write("dotfiles/linked/SKILL.md", text)
	f.link("user/linked", "dotfiles/linked")
	f.write("repo/tools/shared/SKILL.md", text)
	f.link("repo/.claude/skills/shared", "repo/tools/shared")

	require.Equal(t, "ok", f.open().say("hello"))
	for _, name := range []string{"bom", "utf16", "lower", "nested", "linked", "shared"} {
		require.Contains(t, f.model.Requests()[0].System, "- "+name+": Use when: asked")
		require.Contains(t, f.do(load(name, "SKILL.md")).Text, "---\nBody\n")
	}
	require.Len(t, f.features().Commands(), 6)
	require.NotContains(t, f.model.Requests()[0].System, "Body")
}

func TestAMalformedSkillIsNamedOnceAndSkipped(t *testing.T) {
	f := newFixture(t)
	f.write("user/broken/SKILL.md", "# No header")
	f.skill("user/fine", "Works")
	require.Contains(t, f.open().say("hello"), f.path("user/broken/SKILL.md")+": it must start with a header")
	require.Equal(t, "ok", f.say("again"))
	require.Contains(t, f.model.Requests()[0].System, "- fine: Works")
	require.NotContains(t, f.heard()+f.model.Requests()[0].System, "broken")
}

func TestThePromptIsBoundedAndLosesDescriptionsBeforeNames(t *testing.T) {
	f := newFixture(t)
	for i := range 200 {
		f.skill(fmt.Sprintf("user/%s-%03d", strings.Repeat("n", 50), i), strings.Repeat("long ", 200))
		if i == 99 {
			require.Equal(t, 100, strings.Count(f.features().Prompt(), "- nnn"))
		}
	}
	prompt := f.features().Prompt()
	require.Less(t, len(prompt), 8400)
	require.Contains(t, prompt, fmt.Sprintf("(and %d more)", 200-strings.Count(prompt, "- nnn")))
}

func TestASkillIsASlashCommand(t *testing.T) {
	f := newFixture(t)
	f.skill("user/deploy", "Ship it\ndisable-model-invocation: true")
	f.open().say("/deploy staging")
	f.session.AwaitUpdate("available_commands_update", `"deploy"`, "Ship it")
	require.Contains(t, f.heard(), "Run the steps for staging.")
	require.NotContains(t, f.model.Requests()[0].System, "Ship it")
}

func TestCommandsAreCachedAndCatchUpWithTheDisk(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		f.skill("user/deploy", "Old")
		require.Equal(t, "Old", f.features().Commands()[0].Description)
		f.skill("user/deploy", "Newer")
		other := f.features()
		require.Equal(t, "Old", other.Commands()[0].Description)
		require.Zero(t, testing.AllocsPerRun(10, func() { other.Commands() }))
		time.Sleep(4 * time.Second)
		require.Equal(t, "Newer", other.Commands()[0].Description)
	})
}

func TestSupportFilesLoadButNoPathOrLinkEscapes(t *testing.T) {
	f := newFixture(t)
	f.write("private/key", "outside-canary")
	f.skill("private/stolen", "outside-canary")
	f.link("repo/.agents/skills/stolen", "private/stolen")
	f.link("repo/.agents/skills/file/SKILL.md", "private/stolen/SKILL.md")
	for _, dir := range []string{"repo/.agents/skills/ours", "user/mine"} {
		f.skill(dir, "Works")
		f.write(dir+"/references/api.md", "the reference")
		f.link(dir+"/key", "private/key")
		f.link(dir+"/folder", "private")
	}
	require.Equal(t, 2, strings.Count(f.open().say("hello"), "outside the project"))
	for _, name := range []string{"ours", "mine"} {
		require.Contains(t, f.do(load(name, "")).Text, "references/api.md")
		require.Equal(t, "the reference", f.do(load(name, "references/api.md")).Text)
		f.refuses(load(name, "../../private/key"), "leaves the skill's folder")
		f.refuses(load(name, f.path("private/key")), "leaves the skill's folder")
		f.refuses(load(name, "key"), "links to a place outside")
		f.refuses(load(name, "folder/key"), "links to a place outside")
		f.refuses(load(name, "missing.md"), "no such file")
	}
	require.NotContains(t, f.heard()+f.model.Requests()[0].System, "outside-canary")
}

func TestASkillCannotLoadAProtectedFileOfItsProject(t *testing.T) {
	f := newFixture(t)
	f.skill("repo/.agents/skills/ours", "Works")
	f.write("repo/.env", "canary")
	f.link("repo/.agents/skills/ours/env", "repo/.env")
	f.agent.Protected = []string{f.path("repo/.env")}
	f.open().refuses(load("ours", "env"), "protected")
}

func TestALongFileIsLoadedInPages(t *testing.T) {
	f := newFixture(t)
	f.skill("user/long", "Works")
	f.write("user/long/big.md", strings.Repeat("a", 900)+strings.Repeat("b", 600))
	f.agent.Limits.ResultBytes = 1000
	require.Equal(t, strings.Repeat("a", 900)+"\n[600 more bytes: load again with offset 900]", f.open().do(load("long", "big.md")).Text)
	require.Equal(t, strings.Repeat("b", 600), f.do(acptest.Call("skill", `{"name":"long","file":"big.md","offset":900}`)).Text)
	f.refuses(acptest.Call("skill", `{"name":"long","offset":-1}`), "offset must be")
}

func BenchmarkFiftySkills(b *testing.B) {
	f := newFixture(b)
	for i := range 50 {
		f.skill(fmt.Sprint("user/skill-", i), "Does one thing well")
	}
	features := f.features()
	b.Run("Commands", func(b *testing.B) {
		for b.Loop() {
			features.Commands()
		}
	})
	b.Run("Prompt", func(b *testing.B) {
		for b.Loop() {
			features.Prompt()
		}
	})
}

func TestALoadedSkillOutlivesCompaction(t *testing.T) {
	f := newFixture(t)
	f.skill("user/release", "Ship it.")
	f.open().do(acptest.Call("skill", `{"name":"release"}`))
	f.model.Add(acptest.Say(strings.Repeat("A long answer. ", 500)), acptest.Say("A summary."))
	f.say("Tell me more.")
	f.say("/compact")
	f.say("And now?")
	require.Contains(t, f.heard(), "A summary.")
	require.Contains(t, f.heard(), "Run the steps for")
}
