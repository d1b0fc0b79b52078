package gateway

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/sandq-dev/sandq/gateway/internal/check"
	"github.com/sandq-dev/sandq/internal/hosts"
	"github.com/sandq-dev/sandq/internal/policy"
	"github.com/sandq-dev/sandq/internal/store"
	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

// The findings that come from no rule of the file go by the name of the setting behind them.
const (
	askedRule   = "require_approval"
	networkRule = "network.allow"
)

// A message or a list of refused hosts stops here, to stay something that a model can take in.
const mostTold = 5

// screen gives a submission its findings, and makes it a refusal or a held job if they say so.
func (s *service) screen(ctx context.Context, in *intake, sub *store.Submission) (err error) {
	who, rules := callerOf(ctx), in.draft
	if rules == nil {
		sub.Spec.PolicyVersion = who.Policy.Version
		if rules, err = s.identities.policies.of(ctx, who.identity); err != nil {
			return err
		}
	}
	findings, err := uncoveredHosts(rules.Hosts(), sub.Spec.GetHosts())
	if err != nil {
		return err
	}
	if rules.HasRules() {
		found, err := s.analyse(ctx, rules, in, sub)
		if err != nil {
			return err
		}
		findings = append(findings, found...)
	}
	if in.job.GetRequireApproval() {
		findings = append(findings, &sandqv1.Finding{Rule: askedRule, Action: sandqv1.Action_APPROVE, Reason: "Its submitter asked for approval."})
	}
	slices.SortStableFunc(findings, func(a, b *sandqv1.Finding) int { return cmp.Compare(b.GetAction(), a.GetAction()) })
	sub.Spec.Findings = findings
	if action := gravest(findings); action == sandqv1.Action_DENY {
		sub.Refusal = denial(findings)
	} else if action == sandqv1.Action_APPROVE {
		sub.ApproveBy = store.CreateTime(sub.ID).Add(rules.ApprovalWait())
	}
	return nil
}

// gravest takes findings as screen leaves them.
func gravest(findings []*sandqv1.Finding) sandqv1.Action {
	if len(findings) == 0 {
		return sandqv1.Action_ACTION_UNSPECIFIED
	}
	return findings[0].GetAction()
}

func denial(findings []*sandqv1.Finding) string {
	told := []string{"the tenant's policy does not allow this job, so none of it ran."}
	for i, finding := range findings {
		if finding.GetAction() != sandqv1.Action_DENY {
			break
		} else if i == mostTold {
			told = append(told, "Its findings list more.")
			break
		}
		told = append(told, finding.Text())
	}
	return strings.Join(told, " ")
}

func uncoveredHosts(allowed hosts.List, asked []string) (findings []*sandqv1.Finding, err error) {
	for _, text := range asked {
		pattern, err := hosts.Parse(text)
		if err != nil {
			return nil, fmt.Errorf("reading a checked host: %w", err)
		}
		if !allowed.Covers(pattern) && len(findings) < mostTold {
			findings = append(findings, &sandqv1.Finding{Rule: networkRule, Action: sandqv1.Action_DENY, Reason: fmt.Sprintf(
				"The host %s is outside the tenant's allowlist. Do without it, or ask an admin to allow it.", check.Quote(text))})
		}
	}
	return findings, nil
}

func (s *service) analyse(ctx context.Context, rules *policy.Policy, in *intake, sub *store.Submission) (_ []*sandqv1.Finding, err error) {
	job := in.job
	program := func(runtime, code string) policy.Program {
		named := in.runtimes.Named(runtime)
		return policy.Program{Language: named.GetLanguage(), Source: named.GetSource(), Code: code}
	}
	spec, session := sub.Spec, sub.Session()
	subject := &policy.Job{Tenant: sub.By.Tenant, TestCode: job.GetTestCode(), Session: session != uuid.Nil}
	if checker := spec.GetGrading().GetChecker(); checker != nil {
		subject.Checker = new(program(checker.GetRuntime(), job.GetGrading().GetChecker().GetCode()))
	}
	for i, file := range spec.GetFiles() {
		subject.Files = append(subject.Files, policy.File{Path: file.GetPath(), Read: func(limit int) ([]byte, error) {
			return s.head(ctx, in.file(i), limit)
		}})
	}
	if spec.IsCall() {
		// A call in Bash has the runtime of its session, which is Python's.
		subject.Program = policy.Program{Language: spec.GetLanguage(), Code: job.GetCode()}
		if sub.Aliases, err = s.store.Aliases(ctx, sub.By.Own(), session); err != nil {
			return nil, err
		}
		subject.Aliases = sub.Aliases.Bound
	} else {
		subject.Program = program(spec.RuntimeName(), job.GetCode())
	}
	if in.opens != nil {
		sub.Aliases = &store.Aliases{Session: session}
	}
	verdict, err := rules.Check(ctx, subject)
	if sub.Aliases != nil {
		sub.Aliases.Bound = verdict.Aliases
	}
	return verdict.Findings, err
}

// head reads the first limit bytes of an input file.
func (s *service) head(ctx context.Context, content *fleetv1.Content, limit int) ([]byte, error) {
	start := &headWriter{room: limit}
	err := s.store.ReadContent(ctx, callerOf(ctx).scope.Tenant, content, start)
	if errors.Is(err, errHeadFull) {
		err = nil
	}
	return start.head, err
}
