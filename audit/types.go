package audit

var events = []Event{
	Accepted{}, Refused{}, Assigned{}, HandedBack{}, Lost{}, Stale{}, Cancelled{}, Finished{},
	TenantCreated{}, PrincipalCreated{}, PrincipalUpdated{}, KeyCreated{}, KeyRevoked{},
	TenantUpdated{}, WorkerDrained{},
}

// Types lists every type of entry.
func Types() []string {
	types := make([]string, len(events))
	for i, e := range events {
		types[i] = e.Type()
	}
	return types
}
