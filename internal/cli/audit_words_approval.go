package cli

import (
	"strconv"
	"time"

	"github.com/sandq-dev/sandq/audit"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

func tellHeld(e audit.Held) account {
	return said("It was held for approval.").with("Until", e.ExpireTime.Format(time.RFC3339))
}

func tellApproved(e audit.Approved) account {
	return said("%s approved it.", actorText(e.By)).with("API key", e.By.Key.String())
}

func tellDenied(e audit.Denied) account {
	return said("%s denied it.", actorText(e.By)).with("API key", e.By.Key.String())
}

func tellApprovalExpired(e audit.ApprovalExpired) account {
	return said("Nobody had approved it by %s, so it never ran.", e.ExpireTime.Format(time.RFC3339))
}

// findingsOf reads the list that an entry commits to, which has five items for each.
func findingsOf(items []string) (findings []*sandqv1.Finding) {
	for ; len(items) >= 5; items = items[5:] {
		line, _ := strconv.ParseInt(items[3], 10, 32) // Zero is "no one line".
		findings = append(findings, &sandqv1.Finding{
			Rule: items[0], Action: sandqv1.Action(sandqv1.Action_value[items[1]]), File: items[2], Line: int32(line), Reason: items[4],
		})
	}
	return findings
}

func policyText(version int32) string {
	if version == 0 {
		return ""
	}
	return "version " + strconv.Itoa(int(version))
}
