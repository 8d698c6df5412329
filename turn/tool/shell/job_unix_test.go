//go:build unix

package shell_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const background = `"background":true`

func TestWhatACommandLeavesRunningBecomesAJob(t *testing.T) {
	f := openPlain(t)
	started, ended := f.watchSleeper()
	result := f.run(sleeper + " & echo ok")
	assert.Equal(t, "ok\nExit code 0.\nWhat it left running is job-1.", result.Text)
	assert.False(t, result.Failed)
	started()

	assert.Regexp(t, `^job-1 \(running for .*\): sleep 300`, f.job(`{"action":"list"}`).Text)
	assert.Equal(t, "ok\n[3 bytes in all] Still running.", f.job(`{"action":"output","id":"job-1"}`).Text)
	assert.Equal(t, "Stopped job-1.", f.job(`{"action":"stop","id":"job-1"}`).Text)
	ended()
	assert.Contains(t, f.job(`{"action":"stop","id":"job-1"}`).Text, "already ended")
}

func TestLaterOutputOfWhatWasLeftRunningReachesTheInbox(t *testing.T) {
	f := openPlain(t)
	wait, release := f.gate()
	f.run("(" + wait + "; echo late-$((6*7))) & echo early-$((6*7))")
	release()
	f.awaitInbox("late-42")
	assert.NotContains(t, f.inbox(), "early-42")
}

func TestABackgroundCommandsResultReachesTheInbox(t *testing.T) {
	f := openPlain(t)
	wait, release := f.gate()
	assert.Equal(t, "Started job-1.", f.run(wait+"; echo job-$((6*7)); exit 5", background).Text)
	release()
	f.awaitInbox("job-42\nExit code 5.")
}

func TestABackgroundCommandThatLeavesAProcessReportsAndGoesOn(t *testing.T) {
	f := openPlain(t)
	_, ended := f.watchSleeper()
	f.run(sleeper+" & echo up-$((6*7))", background)
	f.awaitInbox("up-42")
	assert.Equal(t, "Stopped job-1.", f.job(`{"action":"stop","id":"job-1"}`).Text)
	ended()
}

func TestABackgroundCommandMayHaveATimeout(t *testing.T) {
	f := openPlain(t)
	f.run("sleep 300", background, `"timeout_s":0.01`)
	f.awaitInbox("timed out after 10ms")
}

func TestAJobThatTheModelStoppedSendsNoMessage(t *testing.T) {
	f := openPlain(t)
	f.run("sleep 300", background)
	f.job(`{"action":"stop","id":"job-1"}`)
	assert.NotContains(t, f.inbox(), "job-1")
	assert.Contains(t, f.job(`{"action":"output","id":"job-1"}`).Text, "Ended by SIGTERM")
}

func TestAJobOutlivesACancelButNotItsSession(t *testing.T) {
	for name, end := range map[string]func(*fixture){
		"close":      func(f *fixture) { f.session.Close() },
		"disconnect": func(f *fixture) { require.NoError(f.t, f.editor.HangUp()) },
	} {
		t.Run(name, func(t *testing.T) {
			f := openPlain(t)
			started, ended := f.watchSleeper()
			f.run("trap '' TERM; "+sleeper, background)
			started()
			f.session.Cancel()
			assert.Contains(t, f.job(`{"action":"list"}`).Text, "running")
			end(f)
			ended()
		})
	}
}
