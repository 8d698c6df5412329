package sqlite

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"os"
	"os/exec"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/acpagent/acp-agent/history"
)

// roleVariable makes the test binary play another process.
const roleVariable = "SQLITE_TEST_ROLE"

const batchSize = 3

// play waits for a line of input and creates a session. It then appends as many batches
// as its role says, printing the last Seq after each, and holds on until its input ends.
func play(role, dir, id string) {
	must := func(err error) {
		if err != nil {
			log.Fatal(err)
		}
	}
	input := bufio.NewReader(os.Stdin)
	if _, err := input.ReadString('\n'); err != nil {
		return
	}
	batches, err := strconv.ParseInt(role, 10, 64)
	must(err)
	w, err := New(dir).Create(context.Background(), id, "/project")
	must(err)
	for n := range batches {
		must(w.Append(context.Background(), messages(n*batchSize+1, (n+1)*batchSize)))
		fmt.Println((n + 1) * batchSize)
	}
	_, _ = io.Copy(io.Discard, input)
	must(w.Close())
}

type process struct {
	command *exec.Cmd
	input   io.Writer
	output  *bufio.Scanner
	stored  int // the last Seq that it reported
}

func launch(t *testing.T, dir, id string, batches int) *process {
	t.Helper()
	command := exec.Command(os.Args[0], dir, id)
	command.Env = append(os.Environ(), fmt.Sprint(roleVariable, "=", batches))
	command.Stderr = os.Stderr
	input, err := command.StdinPipe()
	require.NoError(t, err)
	output, err := command.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, command.Start())
	p := &process{command: command, input: input, output: bufio.NewScanner(output)}
	t.Cleanup(p.kill)
	return p
}

func (p *process) begin() *process {
	fmt.Fprintln(p.input)
	return p
}

func (p *process) advance() bool {
	if !p.output.Scan() {
		return false
	}
	p.stored, _ = strconv.Atoi(p.output.Text())
	return true
}

func (p *process) await(t *testing.T, batches int) {
	t.Helper()
	for p.stored < batches*batchSize {
		require.True(t, p.advance(), "the process ended early")
	}
}

func (p *process) kill() {
	_ = p.command.Process.Kill() // it may be dead already
	for p.advance() {
	}
	_ = p.command.Wait()
}

func TestManyProcessesStartTogether(t *testing.T) {
	const batches = 20
	dir := t.TempDir() + "/data"
	var processes []*process
	for i := range 8 {
		processes = append(processes, launch(t, dir, fmt.Sprint(i), batches))
	}
	for _, p := range processes {
		p.begin()
	}
	s := newStore(t, dir)
	for i, p := range processes {
		p.await(t, batches)
		assert.Equal(t, messages(1, batches*batchSize), read(t, s, fmt.Sprint(i)))
	}
}

func TestHoldEndsWithItsProcess(t *testing.T) {
	dir := t.TempDir()
	holder := launch(t, dir, "a", 1).begin()
	holder.await(t, 1)
	s := newStore(t, dir)
	_, err := s.Open(t.Context(), "a")
	require.ErrorIs(t, err, history.ErrHeld)
	require.ErrorIs(t, s.Delete(t.Context(), "a"), history.ErrHeld)
	info, err := s.Stat(t.Context(), "a")
	require.NoError(t, err)
	assert.True(t, info.Held)

	holder.kill()
	require.EventuallyWithT(t, func(c *assert.CollectT) { // Windows may take a moment
		_, err = s.Open(t.Context(), "a")
		assert.NoError(c, err)
	}, busyLimit, busyLimit/1000)
}

func TestChildDoesNotInheritAHold(t *testing.T) {
	dir := t.TempDir()
	s := New(dir)
	create(t, s, "a")
	launch(t, t.TempDir(), "other", 1).begin().await(t, 1)
	// As the death of this process would, drop the file without unlocking it.
	require.NoError(t, s.db.locks.shared.file.Close())
	t.Cleanup(func() { assert.Error(t, s.Close()) })

	file, err := os.OpenFile(dir+"/"+lockName, os.O_RDWR, 0)
	require.NoError(t, err)
	defer file.Close()
	assert.NoError(t, lockByte(file, lockOffset("a")))
}

func TestKillLosesNothingThatWasAppended(t *testing.T) {
	dir := t.TempDir()
	random := rand.New(rand.NewPCG(1, 2))
	for round := range 12 {
		id := fmt.Sprint(round)
		p := launch(t, dir, id, 1_000_000).begin()
		p.await(t, 1+random.IntN(60))
		p.kill()

		s := newStore(t, dir)
		events := read(t, s, id)
		last := int64(len(events))
		require.GreaterOrEqual(t, len(events), p.stored)
		require.Zero(t, last%batchSize, "an append is all or nothing")
		require.Equal(t, messages(1, last), events)
		w, err := s.Open(t.Context(), id)
		require.NoError(t, err)
		require.NoError(t, w.Append(t.Context(), messages(last+1, last+1)))
		require.NoError(t, s.Close())
	}
	requireSound(t, newStore(t, dir))
}
