package audit

var events = []Event{
	Accepted{}, Refused{}, Assigned{}, HandedBack{}, Lost{}, Stale{}, Cancelled{}, Finished{},
	Saved{}, VolumeDeleted{},
	ConnectionAllowed{}, ConnectionRefused{}, SecretSet{}, SecretDeleted{},
	PolicySet{}, Held{}, Approved{}, Denied{}, ApprovalExpired{},
	TenantCreated{}, PrincipalCreated{}, PrincipalUpdated{}, KeyCreated{}, KeyRevoked{},
	TenantUpdated{}, WorkerDrained{},
	TrailRead{}, ExecutionRead{}, ListRead{}, BatchRead{}, AuthFailed{}, CallsRefused{},
	RetentionUpdated{}, HoldCreated{}, HoldReleased{}, ContentErased{}, ContentExpired{}, FileDeleted{}, EntriesExpired{},
	LogRestored{}, SigningKeyRotated{},
}

// Types lists every type of entry.
func Types() []string {
	types := make([]string, len(events))
	for i, e := range events {
		types[i] = e.Type()
	}
	return types
}
