//go:build unix

package main_test

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/acpagent/acp-agent/acptest"
)

// startCommand has the agent run a command that never ends by itself. The returned function waits for its end.
func startCommand(w *world, editor *acptest.Editor) (awaitEnd func()) {
	fifo := filepath.Join(w.work, "fifo")
	require.NoError(w.t, syscall.Mkfifo(fifo, 0o600))
	w.model.Add(shell("exec 3<>fifo; sleep 600 & echo up-$((6*7)); wait"))
	session := editor.NewSession(w.work)
	session.Start("go")
	session.AwaitToolCall(func(call acptest.ToolCall) bool { return strings.Contains(call.Text, "up-42") })
	held, err := os.Open(fifo)
	require.NoError(w.t, err)
	return func() {
		defer held.Close()
		_, err := io.ReadAll(held) // ends when the last process that has the pipe open does
		require.NoError(w.t, err)
	}
}

func TestASignalEndsTheAgentAndItsCommandsWithSuccess(t *testing.T) {
	t.Parallel()
	for _, sent := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP} {
		t.Run(sent.String(), func(t *testing.T) {
			if sent == syscall.SIGHUP && signal.Ignored(sent) {
				t.Skip("under nohup, which the agent inherits")
			}
			w := configured(t)
			editor := w.launch()
			awaitEnd := startCommand(w, editor)
			require.NoError(t, editor.Process().Signal(sent))
			require.NoError(t, editor.Wait())
			awaitEnd()
		})
	}
}

func TestKillingTheAgentsGroupEndsItsCommands(t *testing.T) {
	t.Parallel()
	w := configured(t)
	editor := w.launch()
	awaitEnd := startCommand(w, editor)
	require.NoError(t, syscall.Kill(-editor.Process().Pid, syscall.SIGKILL))
	require.ErrorContains(t, editor.Wait(), "killed")
	awaitEnd()
}

// startOnPipes starts the agent, and returns the editor's ends of its input and output.
func startOnPipes(w *world) (cmd *exec.Cmd, stdin io.Writer, stdout io.ReadCloser) {
	cmd = w.command()
	stdin, err := cmd.StdinPipe()
	require.NoError(w.t, err)
	stdout, err = cmd.StdoutPipe()
	require.NoError(w.t, err)
	require.NoError(w.t, cmd.Start())
	return cmd, stdin, stdout
}

func TestTheLogIsSilentWhileAllIsWellUnlessAskedFor(t *testing.T) {
	t.Parallel()
	for flag, want := range map[string]string{"--mode=ask": "^$", "--log-level=info": "turn started"} {
		w := configured(t)
		cmd := w.command(flag)
		var log strings.Builder
		cmd.Stderr = &log
		stdin, err := cmd.StdinPipe()
		require.NoError(t, err)
		stdout, err := cmd.StdoutPipe()
		require.NoError(t, err)
		require.NoError(t, cmd.Start())
		pipes := struct {
			io.Writer
			io.ReadCloser
		}{stdin, stdout}
		acptest.Attach(t, pipes, nil).NewSession(w.work).Prompt("hi")
		require.NoError(t, stdin.Close())
		require.NoError(t, cmd.Wait())
		assert.Regexp(t, want, log.String())
	}
}

func TestABrokenPipeEndsTheAgentWithSuccess(t *testing.T) {
	t.Parallel()
	w := configured(t)
	cmd, stdin, stdout := startOnPipes(w)
	pipes := struct {
		io.Writer
		io.ReadCloser
	}{stdin, stdout}
	awaitEnd := startCommand(w, acptest.Attach(t, pipes, &acptest.Options{Permission: acptest.AllowOnce}))

	require.NoError(t, stdout.Close())
	// Any answer may be the one that breaks: another test's child holds the pipe between its fork and exec.
	for err := error(nil); err == nil; {
		_, err = fmt.Fprintln(stdin, `{"jsonrpc":"2.0","id":"x","method":"_unknown"}`)
	}
	require.NoError(t, cmd.Wait())
	awaitEnd()
}

func TestASignalEndsTheAgentWhileItsOutputIsBlocked(t *testing.T) {
	t.Parallel()
	cmd, stdin, stdout := startOnPipes(configured(t))
	// The answer repeats the id, which is larger than any pipe's buffer.
	_, err := fmt.Fprintf(stdin, `{"jsonrpc":"2.0","id":%q,"method":"initialize","params":{"protocolVersion":1}}`+"\n", strings.Repeat("x", 4<<20))
	require.NoError(t, err)
	_, err = bufio.NewReader(stdout).ReadByte()
	require.NoError(t, err)

	require.NoError(t, cmd.Process.Signal(syscall.SIGTERM))
	require.NoError(t, cmd.Wait())
}

func TestAnUnreadStderrHoldsUpNeitherATurnNorTheExit(t *testing.T) {
	t.Parallel()
	unread, stderr, err := os.Pipe()
	require.NoError(t, err)
	t.Cleanup(func() { _, _ = unread.Close(), stderr.Close() })
	w := configured(t, acptest.Say("Still here."))
	// The faults of this file, which are told at the start, fill any pipe.
	var faults strings.Builder
	for i := range 3000 {
		fmt.Fprintf(&faults, "unknown%d = 1\n", i)
	}
	w.write(w.configFile(), faults.String())
	cmd := w.command()
	cmd.Stderr = stderr
	editor := acptest.Launch(t, cmd, nil)

	w.write(w.configFile(), "log_level = 'debug'")
	assert.Equal(t, "end_turn", editor.NewSession(w.work).Prompt("Hello"))
	require.NoError(t, editor.HangUp())
}

func TestStdoutHasOnlyTheProtocolAndNothingIsLeftOnDisk(t *testing.T) {
	t.Parallel()
	w := configured(t, shell("echo noise; echo more >&2; env"), acptest.Say("canary-answer"))
	w.configure("[[hooks]]\nevent = 'before_prompt'\ncommand = 'echo hook-noise; echo more >&2'")
	before := filesIn(t, w.home)
	editor := w.launch("--log-level", "debug")
	require.Equal(t, "end_turn", editor.NewSession(w.work).Prompt("canary-question"))
	require.NoError(t, editor.HangUp())

	for _, line := range editor.Wire() {
		assert.Equal(t, "2.0", decode[struct{ JSONRPC string }](t, line.Text).JSONRPC)
	}
	assert.Contains(t, w.lastBody(), "hook-noise")
	assert.Contains(t, w.lastBody(), "PATH=")
	assert.NotContains(t, w.lastBody(), "ACP_AGENT_API_KEY")
	assert.Contains(t, editor.Stderr(), "level=")
	assert.NotContains(t, editor.Stderr(), "canary")
	assert.Equal(t, before, filesIn(t, w.home))
	assert.Empty(t, filesIn(t, w.work))
}

func TestALaunchWithoutASessionStoresNothing(t *testing.T) {
	t.Parallel()
	w := configured(t)
	before := filesIn(t, w.home)
	require.NoError(t, w.launch("--retain-history").HangUp())
	assert.Equal(t, before, filesIn(t, w.home))
}

func TestTheFirstRequestIsUnder8KBWithEveryTool(t *testing.T) {
	t.Parallel()
	for provider, path := range map[string]string{"openai-compatible": "/v1", "openai": "/v1", "anthropic": "", "gemini": ""} {
		w := configured(t)
		for n := range 30 { // more names than the model is told at first
			w.write(filepath.Join(w.work, fmt.Sprint("dir", n), "file"), "")
		}
		w.cli(0, "run", "--provider", provider, "--base-url", w.url+path, "--mode", "auto", "hi") // the mode with the most to say
		var tools []string
		for _, tool := range w.model.Requests()[0].Tools {
			tools = append(tools, tool.Name)
		}
		want := []string{
			"read_file", "write_file", "edit_file", "grep", "glob", "run_command", "job",
			"plan", "ask_user", "fetch_url", "delegate", "memory", "skill",
		}
		if provider != "openai-compatible" {
			want = append(want, "web_search")
		}
		assert.ElementsMatch(t, want, tools, provider)
		const roomForCwd = 128
		assert.Less(t, len(w.lastBody())-len(w.work)+roomForCwd, 8<<10, provider)
		t.Logf("%s: %d bytes", provider, len(w.lastBody()))
	}
}

func refusal(w *world, editor *acptest.Editor) *acptest.Error {
	w.t.Helper()
	_, err := editor.OpenSession(acptest.Setup{Cwd: w.work})
	var failure *acptest.Error
	require.ErrorAs(w.t, err, &failure)
	return failure
}

func TestABadCommandLineIsTheErrorOfANewSession(t *testing.T) {
	t.Parallel()
	for want, args := range map[string][]string{
		"did you mean `--retain-history`?": {"--retain-histroy"},
		"`--mode` must be one of":          {"--mode", "bold"},
		"`--model` needs a value":          {"--model"},
		"belongs to no flag":               {"--model", "two", "parts"},
		"must be two arguments":            {"--mode plan"},
		"belongs to another command":       {"--json"},
		"there is no `--api-key`":          {"--api-key", testKey},
		"fallback_model: No key":           {"--provider", "anthropic", "--fallback-model", "gemini/m"},
	} {
		w := configured(t)
		editor := w.launch(args...)
		assert.Contains(t, refusal(w, editor).Message, want)
		assert.NoError(t, editor.HangUp())
		assert.NotContains(t, editor.Stderr(), testKey)
	}
}

func TestTheConfigFileCanBeMendedWhileTheAgentRuns(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	editor := w.launch()
	missing := refusal(w, editor)
	assert.Equal(t, -32000, missing.Code)
	assert.Contains(t, missing.Message, "ANTHROPIC_API_KEY")
	assert.Contains(t, missing.Message, "acp-agent setup")

	w.configure("base_url = %q\nmodxl = 'm'", w.url+"/v1")
	misspelt := refusal(w, editor)
	assert.Equal(t, -32603, misspelt.Code)
	assert.Contains(t, misspelt.Message, "line 2: unknown key modxl; did you mean model?")

	w.configure("base_url = %q\nmodel = 'm'\ndeny = ['rm']", w.url+"/v1")
	assert.Contains(t, refusal(w, editor).Message, "malformed")

	w.configure("base_url = %q\nmodel = 'm'\nretain_history = true", w.url+"/v1")
	assert.Contains(t, refusal(w, editor).Message, "restart")

	w.configure("base_url = %q\nmodel = 'm'", w.url+"/v1")
	assert.Equal(t, "end_turn", editor.NewSession(w.work).Prompt("hi"))
}

func TestANewKeyAppliesAfterARefusal(t *testing.T) {
	t.Parallel()
	w := newWorld(t, acptest.Fail(401, "bad key"))
	w.configure("base_url = %q\nmodel = 'm'\napi_key = 'old'", w.url+"/v1")
	session := w.launch().NewSession(w.work)
	require.Equal(t, -32000, session.Start("hi").Failure().Code)
	w.configure("base_url = %q\nmodel = 'm'\napi_key = 'new'", w.url+"/v1")
	require.Equal(t, "end_turn", session.Prompt("hi"))
	assert.Equal(t, "Bearer new", w.model.HTTPRequests()[1].Header.Get("Authorization"))
}

func TestSessionsShareWhatTheirModelHasLearned(t *testing.T) {
	t.Parallel()
	w := configured(t, acptest.Fail(400, "Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead."))
	editor := w.launch("--max-output-tokens", "99")
	editor.NewSession(w.work).Prompt("hi")
	editor.NewSession(w.work).Prompt("hi")
	assert.Len(t, w.model.HTTPRequests(), 3)
	assert.Contains(t, w.lastBody(), `"max_completion_tokens":99`)
}

func TestAFallbackOfAnotherProviderGetsItsOwnKey(t *testing.T) {
	t.Parallel()
	w := configured(t, acptest.Fail(503, "overloaded"))
	spare := acptest.NewModel(acptest.Say("from the spare"))
	w.configure("headers = { X-Team = 't' }\nfallback_model = 'anthropic/spare'\n[providers.anthropic]\nbase_url = %q\napi_key = 'spare-key'", spare.Serve(t))
	assert.Equal(t, "from the spare\n", w.cli(0, "run", "--max-retries", "0", "hi").stdout)

	require.Len(t, w.model.HTTPRequests(), 1)
	assert.Equal(t, "t", w.model.HTTPRequests()[0].Header.Get("X-Team"))
	header := spare.HTTPRequests()[0].Header
	assert.Equal(t, "spare-key", header.Get("X-Api-Key"))
	assert.Empty(t, header.Get("X-Team"))
	assert.NotContains(t, fmt.Sprint(header), testKey)
}

func TestTheConfigFileIsProtectedEvenWhenUnrestricted(t *testing.T) {
	t.Parallel()
	w := configured(t)
	w.configure("mode = 'unrestricted'")
	w.model.Add(acptest.Call("read_file", fmt.Sprintf(`{"path":%q}`, w.configFile())))
	session := w.launch().NewSession(w.work)
	session.Prompt("go")
	assert.Len(t, session.Questions(), 1)
}

func TestASandboxedCommandCannotReachTheConfigFileInsideItsProject(t *testing.T) {
	t.Parallel()
	w := configured(t)
	if strings.Contains(w.cli(0, "doctor", "--offline").stdout, "not available") {
		t.Skip("no sandbox here")
	}
	w.work = filepath.Join(w.home, "config")
	require.NoError(t, os.MkdirAll(w.work, 0o700))
	probe := shell("sh -c 'cd acp-*; cat *.toml; echo > config.toml'; echo ran-$((6*7))")
	w.model.Add(probe, acptest.Say("ok"), probe)
	w.cli(0, "run", "--mode", "auto", "go")
	assert.NoFileExists(t, w.configFile())

	w.configure("# canary")
	w.cli(0, "run", "--mode", "auto", "go")
	assert.Contains(t, w.lastBody(), "ran-42")
	assert.NotContains(t, w.lastBody(), "canary")
	assert.Equal(t, "# canary", w.savedConfig())
}

func TestServeAndConnect(t *testing.T) {
	t.Parallel()
	const token = "0123456789abcdef0123456789abcdef"
	for _, listen := range []string{"unix:acp.sock", "ws://127.0.0.1:0/acp"} {
		w := configured(t, acptest.Say("from afar"))
		w.env = append(w.env, "ACP_AGENT_TOKEN="+token)
		server := w.command("serve", "--listen", listen)
		stderr, err := server.StderrPipe()
		require.NoError(t, err)
		require.NoError(t, server.Start())
		address := ""
		for lines := bufio.NewScanner(stderr); address == "" && lines.Scan(); {
			_, address, _ = strings.Cut(lines.Text(), "acp-agent: listening on ")
		}

		editor := w.launch("connect", address)
		session := editor.NewSession(w.work)
		session.Prompt("hi")
		assert.Equal(t, "from afar", session.Text())
		require.NoError(t, editor.HangUp())
		if strings.HasPrefix(listen, "ws") {
			w.env = append(w.env, "ACP_AGENT_TOKEN=x"+token)
			assert.Contains(t, w.cli(1, "connect", address).stderr, "token")
		}
		require.NoError(t, server.Process.Signal(syscall.SIGTERM))
		require.NoError(t, server.Wait())
		assert.Empty(t, filesIn(t, w.work))
	}
}
