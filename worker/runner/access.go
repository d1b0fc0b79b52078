package runner

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"

	"github.com/sandq-dev/sandq/internal/hosts"
	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
	"github.com/sandq-dev/sandq/worker/egress"
	"github.com/sandq-dev/sandq/worker/mask"
	"github.com/sandq-dev/sandq/worker/sandbox"
)

// Debian's pip refuses to install even into a home without this. It also has Python make room for
// that before the program starts: see sitecustomize.py.
const letPipInstall = "PIP_BREAK_SYSTEM_PACKAGES=1"

var errUnaudited = errors.New("the job did not succeed after its connections were kept waiting for a gateway to audit them")

// An access is an attempt's secrets and its way out. Only the job's own program gets them: not its
// compiler, whose work is cached, nor its checker. The zero one gives and masks nothing.
type access struct {
	// secrets holds NAME=value.
	secrets []string
	masker  *mask.Masker
	proxy   *egress.Proxy
}

// withAccess opens the attempt's access for the length of run.
func (attempt *Attempt) withAccess(ctx context.Context, run func() (*fleetv1.Outcome, error)) (*fleetv1.Outcome, error) {
	spec, a := attempt.Spec, &attempt.access
	if len(spec.GetSecrets())+len(spec.GetHosts()) == 0 {
		return run()
	}
	if rejected, err := a.fetchSecrets(ctx, attempt); rejected != nil || err != nil {
		return rejected, err
	}
	if len(spec.GetHosts()) > 0 {
		allowed, err := hosts.ParseList(spec.GetHosts())
		if err != nil {
			return nil, errors.New("this worker cannot read the job's hosts")
		}
		// What a cancelled job was refused is still recorded.
		a.proxy = attempt.Network.Open(context.WithoutCancel(ctx), allowed, a.masker, attempt.Gateway.Record)
	}
	outcome, err := run()
	if a.proxy != nil {
		if unrecorded := a.proxy.Close(); err == nil && ctx.Err() == nil {
			err = unrecorded
		}
	}
	if err != nil {
		return nil, err
	}
	// A session's calls have each been told their part.
	if spec.GetHosting() == nil && a.explain(outcome) {
		return nil, errUnaudited
	}
	return outcome, nil
}

func (a *access) fetchSecrets(ctx context.Context, attempt *Attempt) (rejected *fleetv1.Outcome, err error) {
	names := attempt.Spec.GetSecrets()
	if len(names) == 0 {
		return nil, nil
	}
	values, err := attempt.Gateway.Secrets(ctx)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errFetching, err)
	}
	for _, name := range names {
		value, found := values[name]
		if !found {
			message := fmt.Sprintf("the secret %s was deleted before the job could start", name)
			return fleetv1.Unrun(sandqv1.State_REJECTED, message), nil
		}
		a.secrets = append(a.secrets, name+"="+value)
	}
	a.masker = mask.New(slices.Collect(maps.Values(values)))
	return nil, nil
}

// source is that of the job's own program.
func (attempt *Attempt) source() source {
	src := sourceOf(attempt.Spec)
	src.access = attempt.access
	if src.access.proxy != nil {
		// The job's own variables come later, and so win.
		src.env = slices.Concat(egress.Env(sandbox.ProxyAddress), []string{letPipInstall}, src.env)
	}
	src.env = append(slices.Clip(src.env), src.access.secrets...)
	return src
}

// grant gives one run its proxy, and has its output masked as it is read.
func (a *access) grant(job *sandbox.Job) {
	if job.Mask = a.masker; a.proxy != nil {
		job.Serve = a.proxy.Serve
	}
}

// explain masks an outcome's words, and adds what the proxy has done to the job since the last call.
// It tells whether the verdict may be the doing of an outage.
func (a *access) explain(outcome *fleetv1.Outcome) (doubtful bool) {
	outcome.Message = a.masker.Text(outcome.GetMessage())
	if a.proxy == nil {
		return false
	}
	state := outcome.GetState()
	refusal, delay := a.proxy.Trouble()
	if refusal != "" && state != sandqv1.State_SUCCEEDED {
		addMessage(outcome, refusal)
	}
	// A case that runs out of time makes its job FAILED.
	maybeLate := state == sandqv1.State_TIMED_OUT || state == sandqv1.State_FAILED && outcome.GetCases() != nil
	if delay == egress.GivenUp || delay == egress.Delayed && maybeLate {
		addMessage(outcome, "a connection was kept waiting by a fault of sandq's, not of the program or the host")
		return state == sandqv1.State_FAILED || state == sandqv1.State_TIMED_OUT
	}
	return false
}

// excerpt is the start of what a run wrote unmasked, fit to be stored.
func (a *access) excerpt(data []byte, limit int, ran *sandbox.Result) string {
	return excerpt(a.masker.Bytes(data[:min(limit, len(data))], len(data) > limit || ran.CutShort()), limit)
}

// hideShown masks all but pictures.
func (a *access) hideShown(shown *fleetv1.Shown) {
	texts := []*string{&shown.Value}
	if e := shown.GetError(); e != nil {
		texts = append(texts, &e.Name, &e.Message, &e.Traceback)
	}
	for _, display := range shown.GetDisplays() {
		texts = append(texts, &display.Text, &display.Html)
	}
	for _, text := range texts {
		*text = a.hideClipped(*text)
	}
}

// clipped is what sandq_shown.py puts in place of the middle of a long text.
var clipped = regexp.MustCompile(`\n\[\d+ characters left out]\n`)

func (a *access) hideClipped(text string) string {
	if a.masker == nil {
		return text
	}
	cut := clipped.FindStringIndex(text)
	if cut == nil {
		return a.masker.Text(text)
	}
	return a.masker.Part(text[:cut[0]], false, true) + text[cut[0]:cut[1]] + a.masker.Part(text[cut[1]:], true, false)
}
