package mend_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/acpagent/acp-agent/turn/internal/mend"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var tools = []string{"read_file", "edit_file", "run_command", "job", "plan", "mcp__db__query", "Search", "search"}

// schema has the parameters of several tools at once.
func schema(t testing.TB) *jsonschema.Schema {
	var s *jsonschema.Schema
	require.NoError(t, json.Unmarshal([]byte(`{"type":"object","properties":{
		"path":{"type":"string"},"old_text":{"type":"string"},"command":{"type":"string"},"id":{"type":"string"},
		"timeout_s":{"type":"integer"},"background":{"type":["null","boolean"]},"either":{"type":["string","array"]},
		"steps":{"type":"array","items":{"type":"object","properties":{
			"text":{"type":"string"},"status":{"type":"string","enum":["pending","in_progress"]}}}}}}`), &s))
	return s
}

func TestName(t *testing.T) {
	for asked, want := range map[string]string{
		"read_file": "read_file", "READ_FILE": "read_file", "ReadFile": "read_file",
		"functions.read_file": "read_file", "functions.read_file:0": "read_file", "default_api:read_file": "read_file",
		"read_file<|channel|>commentary": "read_file", "Read": "read_file", "Bash": "run_command", "TodoWrite": "plan",
		"MCP__db__Query": "mcp__db__query",
		"Search":         "Search", "SEARCH": "SEARCH", // two tools could be meant
		"Write":           "Write", // there is no write_file here
		"other.read_file": "other.read_file", "": "",
	} {
		assert.Equal(t, want, mend.Name(asked, tools), asked)
	}
	assert.Equal(t, "read_file", mend.Name(" read_file\n", tools))
}

func TestArguments(t *testing.T) {
	for _, c := range []struct{ tool, given, want string }{
		{"read_file", `{ "path" : "a,]" }`, `{ "path" : "a,]" }`},
		{"read_file", `"{\"path\":\"a\"}"`, `{"path":"a"}`},
		{"read_file", "```json\n{\"path\":\"a\"}\n```", `{"path":"a"}`},
		{"read_file", `{"path":"a,}",}`, `{"path":"a,}"}`},
		{"read_file", "{\"path\":\"a\nb\"}", `{"path":"a\u000ab"}`},
		{"read_file", `{"file_path":"a"}`, `{"path":"a"}`},
		{"read_file", `{" Path":"a"}`, `{"path":"a"}`},
		{"read_file", `{"file_path":"a","path":"b"}`, `{"file_path":"a","path":"b"}`},
		{"mcp__db__query", `{"file_path":"a"}`, `{"file_path":"a"}`},
		{"mcp__db__query", `{"id":12345678901234567890,"either":"[1]"}`, `{"id":"12345678901234567890","either":"[1]"}`},
		{"edit_file", `{"oldString":"<a>"}`, `{"old_text":"<a>"}`},
		{"run_command", `{"cmd":"ls","timeout":120000}`, `{"command":"ls","timeout_s":120}`},
		{"run_command", `{"timeout_ms":"1500"}`, `{"timeout_s":2}`},
		{"run_command", `{"timeout_ms":500}`, `{"timeout_s":1}`},
		{"run_command", `{"timeout":30}`, `{"timeout_s":30}`},
		{"run_command", `{"timeout_s":"5000","background":"True"}`, `{"timeout_s":5000,"background":true}`},
		{"run_command", `{"timeout_s":2.0,"background":""}`, `{"timeout_s":2,"background":null}`},
		{"run_command", `{"command":["bash","-lc","a && b"]}`, `{"command":"a && b"}`},
		{"run_command", `{"command":["git","commit","-m","a; b"]}`, `{"command":"git commit -m 'a; b'"}`},
		{"run_command", `{"command":["cd a","make"]}`, `{"command":["cd a","make"]}`},
		{"run_command", `{"command":["a","&&","b"]}`, `{"command":["a","&&","b"]}`},
		{"job", `{"id":2}`, `{"id":"job-2"}`},
		{"plan", `{"steps":"[{\"text\":\"a\"},]"}`, `{"steps":[{"text":"a"}]}`},
		{"plan", `{"steps":{"text":"a"}}`, `{"steps":[{"text":"a"}]}`},
		{"plan", `{"todos":[{"content":"a","status":"In Progress","activeForm":"b"}]}`, `{"steps":[{"text":"a","status":"in_progress"}]}`},
		{"plan", `{"steps":"[{\"text\":\"a"}`, `{"steps":"[{\"text\":\"a"}`},
		{"apply_patch", "*** Begin Patch\n*** End Patch", `{"patch":"*** Begin Patch\n*** End Patch"}`},
	} {
		got, err := mend.Arguments(c.tool, schema(t), c.given)
		require.NoError(t, err, c.given)
		assert.Equal(t, c.want, got, c.given)
	}
}

func TestValidCallOfAToolThatOnlySharesABuiltInNamePassesUnchanged(t *testing.T) {
	for _, c := range []struct{ tool, schema, given string }{
		{"job", `{"properties":{"id":{"type":"integer"}}}`, `{"id":7}`},
		{"job", `{"properties":{"id":{"type":"string"}}}`, `{"id":"7"}`},
		{"run_command", `{"properties":{"command":{"type":"array"}}}`, `{"command":["ls","-l"]}`},
		{"plan", `{"type":"object"}`, `{"id":"a","priority":1}`},
		{"find", `{"properties":{"id":{}},"anyOf":[{"properties":{"ID":{}}}]}`, `{"ID":"a"}`},
	} {
		var own *jsonschema.Schema
		require.NoError(t, json.Unmarshal([]byte(c.schema), &own))
		got, err := mend.Arguments(c.tool, own, c.given)
		require.NoError(t, err)
		assert.Equal(t, c.given, got)
	}
}

func TestWhatCannotBeMendedIsLocated(t *testing.T) {
	_, err := mend.Object(`{"a":"` + strings.Repeat("x", 3000) + `NEAR" oops "` + strings.Repeat("y", 3000) + `"}`)
	require.ErrorContains(t, err, `invalid character 'o' after object key:value pair`)
	assert.ErrorContains(t, err, `NEAR" ⟨fault⟩oops`)
	assert.Less(t, len(err.Error()), 400)
	for _, given := range []string{`[1]`, `null`, `{,}`, `{"a":1}}`, `{"a":1}{"a":2}`} {
		_, err := mend.Object(given)
		assert.ErrorContains(t, err, "not a valid JSON object", given)
	}
}

func TestArgumentsThatStopHalfwayAreNeverCompleted(t *testing.T) {
	whole := `{"path":"a","steps":[{"text":"one, two"},{"text":"three"}],"timeout_s":10}`
	for end := range len(whole) {
		_, err := mend.Arguments("plan", schema(t), whole[:end])
		assert.Error(t, err, whole[:end])
	}
}

func FuzzArguments(f *testing.F) {
	for _, seed := range []string{`{"path":"a"}`, `"{\"cmd\":[\"a\",\"b c\"],}"`, "```\n{\"todos\":\"[{}]\"}\n```", `{"timeout":"1e400","id":-0}`} {
		f.Add(seed)
	}
	s := schema(f)
	f.Fuzz(func(t *testing.T, given string) {
		// Whatever text is, it is a valid value of a string parameter, and must pass as it is.
		quoted, _ := json.Marshal(given)
		valid := `{"path": ` + string(quoted) + `, "steps": [{"text": ` + string(quoted) + `}], "timeout_s": 1}`
		for _, tool := range []string{"run_command", "plan", "job"} {
			got, err := mend.Arguments(tool, s, valid)
			require.NoError(t, err)
			require.Equal(t, valid, got)

			got, err = mend.Arguments(tool, s, given)
			if err != nil {
				continue
			}
			require.True(t, json.Valid([]byte(got)), got)
			same, err := mend.Object(got)
			require.NoError(t, err)
			require.Equal(t, got, same)
		}
	})
}

const readA = `{"name": "read_file", "arguments": {"path": "a"}}`

func TestCallsWrittenAsText(t *testing.T) {
	for reply, prose := range map[string]string{
		"<tool_call>\n" + readA + "\n</tool_call>": "",
		"First.\n<tool_call>" + readA:              "First.\n",
		"```\nx\n```\n<tool_call>" + readA:         "```\nx\n```\n",
		"<tool_call>\n<function=read_file>\n<parameter=path>\na\n</parameter>\n</function>\n</tool_call>": "",
		`<function=read_file>{"path": "a"}</function>`:                                                    "",
		readA:                         "",
		"[TOOL_CALLS][" + readA + "]": "",
		`<|python_tag|>{"name": "read_file", "parameters": {"path": "a"}}`: "",
	} {
		before, calls, err := mend.Calls(reply, tools)
		require.NoError(t, err, reply)
		require.Len(t, calls, 1, reply)
		assert.Equal(t, prose, before, reply)
		assert.Equal(t, "read_file", calls[0].Name, reply)
		assert.JSONEq(t, `{"path":"a"}`, calls[0].Arguments, reply)
	}
	_, calls, err := mend.Calls(`<tool_call>{"name":"a","arguments":{"x":"}</tool_call>"}}</tool_call>`+"\n<tool_call>"+readA+"</tool_call>", tools)
	require.NoError(t, err)
	assert.Len(t, calls, 2)
}

func TestCallsThatAreQuotedUnclearOrBroken(t *testing.T) {
	tagged := "<tool_call>" + readA + "</tool_call>"
	for _, reply := range []string{
		"```xml\n" + tagged + "\n```", "````\n```\n" + tagged, "~~~\n" + tagged, "Like `" + tagged + "`", "> " + tagged, "    " + tagged,
		"It uses a <tool_call> tag.", `{"name": "Ada", "arguments": {}}`, `{"name": "read_file"}`, `{"name":"read_file","description":"x","parameters":{}}`, "[]",
		"Like so:\n```json\n" + readA + "\n```", "Like so:\n\n    " + readA, "Mistral writes [TOOL_CALLS] first.", "```\n<function_calls>\n```",
	} {
		prose, calls, err := mend.Calls(reply, tools)
		assert.NoError(t, err, reply)
		assert.Empty(t, calls, reply)
		assert.Equal(t, reply, prose)
	}
	for _, reply := range []string{
		"It is " + tagged, tagged + "\nThat is the form.", "```json\n" + readA + "\n```", "I'll read it.\n" + readA, readA + "\n" + readA,
	} {
		_, calls, err := mend.Calls(reply, tools)
		assert.ErrorIs(t, err, mend.ErrUnclear, reply)
		assert.Empty(t, calls, reply)
	}
	for _, reply := range []string{
		tagged + "\n<tool_call>" + readA[:30], "<function=edit_file>\n<parameter=path>\na", "<tool_call>read_file<arg_key>path",
		"<function=edit_file>\n<parameter=path>\na\n<parameter=old_text>\nb\n</parameter>\n</function>",
		readA[:45], "[\n  " + readA[:45], `[TOOL_CALLS]read_file[ARGS]{"path":"a"}`, "First.\n<function_calls>\n<invoke name=\"read_file\">",
		"<|tool_calls_section_begin|><|tool_call_begin|>functions.read_file:0",
	} {
		_, calls, err := mend.Calls(reply, tools)
		assert.Error(t, err, reply)
		assert.NotErrorIs(t, err, mend.ErrUnclear, reply)
		assert.Empty(t, calls, reply)
	}
}

func FuzzCalls(f *testing.F) {
	for _, seed := range []string{"Hello.", readA, "a\n<tool_call>" + readA, "<function=a><parameter=b>c</parameter></function>"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, reply string) {
		prose, calls, _ := mend.Calls(reply, tools)
		if len(calls) == 0 {
			require.Equal(t, reply, prose)
		}
		require.True(t, strings.HasPrefix(reply, prose))

		marks := strings.Repeat("~", len(reply)+3)
		_, calls, _ = mend.Calls("For example:\n"+marks+"\n"+reply+"\n"+marks, tools)
		require.Empty(t, calls, "a quoted call would have run")
	})
}

// streamed writes reply in pieces of size bytes.
func streamed(reply string, size int) (thought, answer, held string) {
	var s mend.Stream
	for start := 0; start < len(reply); start += size {
		moreThought, moreAnswer := s.Write(reply[start:min(start+size, len(reply))])
		thought += moreThought
		answer += moreAnswer
	}
	moreThought, moreAnswer, held := s.Close()
	return thought + moreThought, answer + moreAnswer, held
}

func TestStreamSortsTheSameHoweverItIsCut(t *testing.T) {
	for _, c := range []struct{ reply, thought, answer, held string }{
		{"\n<think>a < b</th</think>\n\nUse a map.", "a < b</th", "Use a map.", ""},
		{"<thinking>a</thinking>b", "a", "b", ""},
		{"<think>never closed</thi", "never closed</thi", "", ""},
		{" It writes <think>a</think>.", "", " It writes <think>a</think>.", ""},
		{"<thin", "", "<thin", ""},
		{"<think>a</think>Now:\n<tool_call>{}\nmore", "a", "Now:\n", "<tool_call>{}\nmore"},
		{"```\n<tool_call>\n```\n<tool", "", "```\n<tool_call>\n```\n<tool", ""},
	} {
		for size := 1; size <= len(c.reply); size++ {
			thought, answer, held := streamed(c.reply, size)
			assert.Equal(t, []string{c.thought, c.answer, c.held}, []string{thought, answer, held}, "%q in pieces of %d", c.reply, size)
		}
	}
}

func TestStreamHoldsBackNoOtherText(t *testing.T) {
	var s mend.Stream
	for _, piece := range []string{"I", "f a <", " b,\n", "<b>", " `<think>"} {
		_, answer := s.Write(piece)
		assert.Equal(t, piece, answer)
	}
}

func FuzzStream(f *testing.F) {
	f.Add("<think>a</think> b\n<function=c>", 3)
	f.Fuzz(func(t *testing.T, reply string, size int) {
		wantThought, wantAnswer := mend.Thoughts(reply)
		thought, answer, held := streamed(reply, max(size%16, 1))
		require.Equal(t, wantThought, thought)
		require.Equal(t, wantAnswer, answer+held)
		if !strings.Contains(reply, "<think") {
			require.Equal(t, reply, wantAnswer)
		}
	})
}
