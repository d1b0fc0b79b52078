package cli

import (
	"strconv"
	"time"

	"github.com/sandq-dev/sandq/audit"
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

func policyText(version int32) string {
	if version == 0 {
		return ""
	}
	return "version " + strconv.Itoa(int(version))
}
