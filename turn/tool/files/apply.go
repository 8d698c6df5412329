package files

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/acpagent/acp-agent/internal/advice"
	"github.com/acpagent/acp-agent/internal/text"
)

// rollbackTimeout bounds the wait for the editor while a call that failed halfway is taken back.
const rollbackTimeout = 5 * time.Second

// apply makes all of the changes or none, if the files are still as they were when the changes were shown.
func (f *fileTools) apply(ctx context.Context, changes []change) (report string, err error) {
	if err := f.writing.Acquire(ctx, 1); err != nil {
		return "", err
	}
	defer f.writing.Release(1)
	for i := range changes {
		if err := f.recheck(ctx, &changes[i]); err != nil {
			return "", err
		}
	}
	outcomes := make([]outcome, len(changes))
	for i, c := range changes {
		if c.isEmpty() {
			continue
		}
		outcomes[i], err = f.store(ctx, c)
		if err != nil {
			return "", f.rollBack(ctx, changes[:i], outcomes, err)
		}
	}
	var lines []string
	for i, c := range changes {
		if !c.isEmpty() {
			f.readings.update(c.target, func(reading) reading { return c.knowledge(outcomes[i]) })
		}
		if line := c.describe(outcomes[i]); line != "" {
			lines = append(lines, line)
		}
	}
	return strings.Join(lines, "\n"), nil
}

func (f *fileTools) recheck(ctx context.Context, c *change) error {
	if err := c.confirm(); err != nil {
		return err
	}
	now, err := f.load(ctx, c.target)
	if err != nil {
		return err
	}
	if !now.sameAs(c.before) {
		return errChangedMeanwhile(c.target)
	}
	c.before = now
	return nil
}

func errChangedMeanwhile(t target) error {
	return advice.Errorf("Read it again", "%s changed while this call waited, so it was not written", t.name)
}

// rollBack takes back the changes that were made before cause stopped the call, even if that was a cancel.
func (f *fileTools) rollBack(ctx context.Context, done []change, outcomes []outcome, cause error) error {
	if len(done) == 0 {
		return cause
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), rollbackTimeout)
	defer cancel()
	var stuck []string
	for i, c := range slices.Backward(done) {
		if c.isEmpty() {
			continue
		}
		if err := f.revert(ctx, c, outcomes[i]); err != nil {
			stuck = append(stuck, fmt.Sprintf("%s (%v)", c.name, err))
		}
	}
	if len(stuck) > 0 {
		return fmt.Errorf("%w. These files were changed already, and could not be put back: %s", cause, strings.Join(stuck, ", "))
	}
	return fmt.Errorf("%w. The other files are as they were", cause)
}

// revert is a change like any other, so the record stays true.
func (f *fileTools) revert(ctx context.Context, c change, left outcome) error {
	now, err := f.load(ctx, c.target)
	if err != nil {
		return err
	}
	if now.version != left.version {
		return errors.New("it has changed again")
	}
	back := change{target: c.target, before: now, after: c.before.current, deletes: c.creates()}
	switch {
	case c.deletes || c.perm != 0 && c.before.info != nil:
		back.perm = c.before.info.Mode().Perm()
	case back.deletes && now.info == nil:
		return errors.New("it is only in the editor")
	}
	_, err = f.store(ctx, back)
	removeEmpty(left.dirs)
	return err
}

// knowledge returns what the model knows of the file after the change.
func (c *change) knowledge(left outcome) reading {
	next := reading{version: left.version, charset: c.after.Charset()}
	if c.authored {
		next.written = c.perm == 0 // what was moved may only have been read
	} else {
		next.since = c.known.since
		next.written = c.known.written
		next.faded = c.known.faded
	}
	switch {
	case c.authored || c.perm == 0 && c.hasSeenAll():
		next.seen = allLines()
	case !c.known.isKnown() || c.perm != 0:
		return reading{} // an edit or a move doesn't make a file known that was never read
	case !c.isStale():
		// The later lines have moved, so the model must look at them again.
		next.seen = c.known.seen.before(text.FirstDifference(c.before.current.Text, c.after.Text))
	}
	if left.text != c.after.Text {
		next.seen = next.seen.before(text.FirstDifference(c.after.Text, left.text))
	}
	return next
}

func (c *change) describe(left outcome) string {
	if c.isEmpty() {
		return c.name + " is unchanged: it has that text already. Only a command can convert its line endings."
	}
	sentences := slices.Clone(c.report)
	if c.isStale() && !c.deletes && !c.authored {
		sentences = append(sentences, "Other parts of it have changed since you read it.")
	}
	if left.remark != "" {
		sentences = append(sentences, left.remark)
	}
	return strings.Join(sentences, " ")
}
