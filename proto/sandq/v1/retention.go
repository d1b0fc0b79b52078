package sandqv1

// MaxOverdue is where each count of an Overdue stops. Counting further would take longer than an
// admin waits for a setting.
const MaxOverdue = 100_000
