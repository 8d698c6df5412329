package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/acpagent/acp-agent/acp/client"
	"github.com/acpagent/acp-agent/cmd/acp-agent/internal/console"
	"github.com/acpagent/acp-agent/cmd/acp-agent/internal/detach"
	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/turn/coding/check"
)

// maxAttempts is how many turns one connection runs at once.
const maxAttempts = 8

var errOutrun = errors.New("another attempt has passed")

// race is `run --attempts`: one task in several sessions of one connection, each with its own copy of the project.
// The user sees a row for each while they run, and then the winner's turn as if it had been the only one.
type race struct {
	*follower
	attempts []*attempt
	rows     attemptRows
	// questions is apart from the follower's view, which would take a call that was asked about for one that it has shown.
	questions *console.View
	// asking lets one question at a time reach the user. It guards hosts, which has their answers about those.
	asking *semaphore.Weighted
	hosts  map[string]string

	mu sync.Mutex // guards the attempts' sessions and updates
}

// attempt has a follower of its own, which shows nothing and judges the turn as any run's does.
type attempt struct {
	follower
	// news says which it is.
	news    detach.Attempt
	session *client.Session
	updates []client.Update
	err     error
}

// runAttempt is an entry of a [runResult]'s Attempts.
type runAttempt struct {
	SessionID string    `json:"session_id"`
	Model     string    `json:"model"`
	Check     *runCheck `json:"check"`
	Usage     runUsage  `json:"usage"`
	Error     string    `json:"error,omitempty"`
}

// attemptCount is zero without --attempts.
func (a *app) attemptCount() (int, error) {
	given, racing := a.args.Flags["attempts"]
	count, err := strconv.Atoi(given)
	switch {
	case !racing && a.args.Flags["attempt-models"] != "":
		return 0, usageErrorf("`--attempt-models` needs `--attempts N`")
	case !racing:
		return 0, nil
	case err != nil || count < 1 || count > maxAttempts:
		return 0, usageErrorf("`--attempts` takes a number from 1 to %d", maxAttempts)
	case a.args.On("continue") || a.args.Flags["resume"] != "":
		return 0, usageErrorf("`--attempts` starts new sessions, so it can't go with `--continue` or `--resume`")
	}
	return count, nil
}

// attemptModels returns the ids of the models that the attempts take in turn.
func (a *app) attemptModels(h *headless) (models []string, err error) {
	for _, name := range strings.FieldsFunc(a.args.Flags["attempt-models"], func(r rune) bool { return r == ',' || r == ' ' }) {
		model, err := h.server.started.Catalog().Find(name)
		if err != nil {
			return nil, usageErrorf("`--attempt-models`: %w", err)
		}
		models = append(models, model.Info().ID())
	}
	switch {
	case len(models) > h.attempts:
		return nil, usageErrorf("`--attempt-models` names %d models for %d attempts", len(models), h.attempts)
	case len(models) > 0:
		return models, nil
	}
	agent, err := h.server.configure()
	if err != nil {
		return nil, err
	}
	return []string{agent.Model.Info().ID()}, nil
}

// race leaves the winner's result in the follower, and its session in h. If none passes, the best stands for them all.
func (f *follower) race(ctx context.Context, h *headless, prompt string) error {
	models, err := f.app.attemptModels(h)
	if err != nil {
		return err
	}
	r := &race{follower: f, asking: semaphore.NewWeighted(1), hosts: make(map[string]string)}
	options := r.open(h.cwd)
	r.rows.screen = r.screen
	r.questions = r.screen.NewView(io.Discard, false)
	for i := range h.attempts {
		at := &attempt{news: detach.Attempt{Number: i + 1, Model: models[i%len(models)], Started: time.Now()}}
		r.attempts = append(r.attempts, at)
		at.follower = follower{
			app: r.app, result: newRunResult(), cwd: r.cwd, screen: r.screen, detached: r.detached,
			view: console.NewView(console.ViewOptions{Answer: io.Discard, Progress: io.Discard}),
		}
		r.tell(at.news)
	}
	options.Update, options.Permission = r.update, r.permit
	var winner *attempt
	err = h.connected(ctx, options, func(conn *client.Conn) error {
		var sessions []*client.Session
		for _, at := range r.attempts {
			session, err := h.open(ctx, conn)
			if err == nil {
				_, _, err = session.SetOption(ctx, "model", at.news.Model)
			}
			if err != nil {
				return err
			}
			r.mu.Lock()
			at.session = session
			r.mu.Unlock()
			sessions = append(sessions, session)
		}
		r.sessionID = sessions[0].ID
		if r.detached != nil {
			if err := r.detached.begin(ctx, r.cwd, prompt, sessions...); err != nil {
				return err
			}
		}
		_, err := r.watch(ctx, func(ctx context.Context) (client.Result, error) {
			winner = r.decide(ctx, prompt)
			if winner.err != nil && ctx.Err() != nil { // the others were cut short, so its failure is not the run's
				return client.Result{StopReason: client.StopCancelled}, nil
			}
			return client.Result{}, nil
		}, sessions...)
		return err
	})
	if winner == nil {
		return err
	}

	h.sessionID, r.sessionID = winner.session.ID, winner.session.ID
	for _, update := range winner.updates {
		r.show(update)
	}
	_, _, writeErr := r.view.Close()
	*r.result = *winner.result
	r.sumUp()
	r.app.noteAttempts(r.result.Attempts, h.sessionID)
	return cmp.Or(err, writeErr, winner.err)
}

// decide runs the turns until one passes plainly with work to show and the others have stopped, or all have ended.
func (r *race) decide(ctx context.Context, prompt string) *attempt {
	racing, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	var first sync.Once
	var winner *attempt
	var running sync.WaitGroup
	for _, at := range r.attempts {
		running.Go(func() {
			ended, err := at.session.Prompt(racing, client.Text(prompt))
			if ended.StopReason == client.StopCancelled {
				err = cmp.Or(err, context.Cause(racing))
			}
			at.err = at.conclude(at.session, ended, err)
			if at.err == nil && at.hasWork() && at.result.Check != nil && at.result.Check.Status == client.CheckPassed {
				first.Do(func() { winner = at })
				stop(errOutrun)
			}
			news := at.news
			news.Ending, news.Took = at.ending(at.err), time.Since(news.Started)
			if errors.Is(at.err, errOutrun) {
				news.Ending = "stopped"
			}
			r.tell(news)
		})
	}
	running.Wait()
	if winner != nil {
		return winner
	}
	return slices.MaxFunc(r.attempts, func(a, b *attempt) int { return a.rank() - b.rank() })
}

func (at *attempt) hasWork() bool { return len(at.result.ChangedFiles) > 0 }

// rank orders the attempts if none has won outright. To pass without a change shows only that the check passed
// before, and a failed check says more than a turn that broke off.
func (at *attempt) rank() int {
	switch code := exitCode(at.err); {
	case code == 0 && at.hasWork(): // changed tests were allowed
		return 4
	case code == exitChangedTests:
		return 3
	case code == 0:
		return 2
	case code == exitCheckFailed:
		return 1
	}
	return 0
}

func (r *race) attemptOf(sessionID string) *attempt {
	r.mu.Lock()
	defer r.mu.Unlock()
	if i := slices.IndexFunc(r.attempts, func(at *attempt) bool { return at.session != nil && at.session.ID == sessionID }); i >= 0 {
		return r.attempts[i]
	}
	return nil
}

func (r *race) update(update client.Update) {
	if r.stream != nil {
		r.stream.update(update)
	}
	if at := r.attemptOf(update.SessionID); at != nil {
		at.view.Update(update)
		r.mu.Lock()
		defer r.mu.Unlock()
		news := at.news
		news.Step = &update
		if r.detached != nil && len(at.updates) > 0 {
			news.Step = detach.StepOf(update, at.updates[len(at.updates)-1].Kind)
		}
		if news.Step != nil {
			r.tell(news)
		}
		at.updates = append(at.updates, update)
	}
}

// tell shows news of an attempt to whoever watches the run.
func (r *race) tell(news detach.Attempt) {
	if r.detached != nil {
		r.detached.Report(news)
	} else {
		r.rows.show(news)
	}
}

// attemptRows has a row on the screen for each attempt that there was news of. It is safe for concurrent use.
type attemptRows struct {
	screen *console.Screen

	mu   sync.Mutex
	rows []*console.Row
}

func (a *attemptRows) exist() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return len(a.rows) > 0
}

func (a *attemptRows) show(news detach.Attempt) {
	a.mu.Lock()
	defer a.mu.Unlock()
	switch i := news.Number - 1; {
	case i == len(a.rows):
		a.rows = append(a.rows, a.screen.AddRow(fmt.Sprintf("%d %s", news.Number, news.Model), news.Started))
	case i < 0 || i > len(a.rows): // a journal on a full disk has gaps
	case news.Step != nil:
		a.rows[i].Update(*news.Step)
	default:
		a.rows[i].End(news.Ending, news.Took)
	}
}

// permit asks about a host once, and gives the other attempts the same answer.
func (r *race) permit(ctx context.Context, question client.Permission) (string, error) {
	at := r.attemptOf(question.SessionID)
	if at == nil {
		return question.Option(client.RejectOnce), nil
	}
	ask := r.app.permitter(r.questions, &at.refused)
	if r.detached != nil {
		ask = r.detached.Permit
	} else if !r.screen.CanAsk() {
		return ask(ctx, question)
	}
	if err := r.asking.Acquire(ctx, 1); err != nil {
		return "", err
	}
	defer r.asking.Release(1)
	host := ""
	if i := slices.IndexFunc(question.Options, func(o client.PermissionOption) bool { return len(o.Rules) > 0 }); i >= 0 && isAboutHost(question) {
		host = strings.Join(question.Options[i].Rules, " ")
	}
	if option, answered := r.hosts[host]; answered {
		return option, nil
	}
	question.Title = fmt.Sprintf("Attempt %d: %s", at.news.Number, question.Title)
	option, err := ask(ctx, question)
	if _, rejected := errors.AsType[*client.Rejection](err); rejected && host != "" {
		r.hosts[host] = question.Option(client.RejectOnce)
	} else if host != "" && option != "" && ctx.Err() == nil {
		r.hosts[host] = option
	}
	return option, err
}

// isAboutHost reports whether a question is about one that a command wants to reach.
func isAboutHost(question client.Permission) bool {
	return question.ToolCall.Name == check.Tool && question.ToolCall.Kind == "fetch"
}

// sumUp adds all the attempts to the result.
func (r *race) sumUp() {
	var usage runUsage
	var cost history.Cost
	for _, at := range r.attempts {
		entry := runAttempt{SessionID: at.session.ID, Model: at.news.Model, Check: at.result.Check, Usage: at.result.Usage}
		if at.err != nil {
			entry.Error = at.err.Error()
		}
		r.result.Attempts = append(r.result.Attempts, entry)

		usage.Input += entry.Usage.Input
		usage.Output += entry.Usage.Output
		usage.CacheRead += entry.Usage.CacheRead
		usage.ListPrice = usage.ListPrice || entry.Usage.ListPrice
		if own, err := history.ParseCost(entry.Usage.Cost.String()); err == nil {
			cost += own
			usage.Cost = json.Number(cost.String())
		}
	}
	r.result.Usage = usage
}

// noteAttempts tells the user how each attempt ended.
func (a *app) noteAttempts(attempts []runAttempt, winner string) {
	var others []string
	for i, at := range attempts {
		ending := "done"
		if at.Check != nil {
			ending += ", check " + strings.ReplaceAll(at.Check.Status, "_", " ")
		}
		a.notef("attempt %d, session %.8s, on %s: %s", i+1, at.SessionID, at.Model, cmp.Or(console.Line(at.Error), ending))
		if at.SessionID != winner {
			others = append(others, fmt.Sprintf("%.8s", at.SessionID))
		}
	}
	if len(others) > 0 {
		a.notef("every attempt's work is kept. To erase the others': `acp-agent sessions delete %s`", strings.Join(others, " "))
	}
}
