//go:build linux && guest

package guest

import "strings"

// chosen are the sandbox's tests whose outcome rests on the kernel, the cgroup version or the
// worker's being root. Emulation is too slow to run the others for each change. Each is a name,
// with a regular expression for each of its parts.
var chosen = []string{
	// Finding, limiting, measuring, freezing and emptying cgroups. A cold job enters its own in another way.
	`TestOwnGroupIsFound\w*`,
	`TestFloods\w*/memory`, `TestFloods\w*/forks`, `TestFloods\w*/processor_time`,
	`TestFloods\w*/memory_in_a_child/warm`, `TestFloods\w*/memory_in_a_memfd/warm`, `TestFloods\w*/threads/warm`,
	`TestEndlessForkBomb\w*`, `TestOneCPUCannot\w*`, `TestSmallestLimits\w*`, `TestSocketBuffers\w*`,
	`TestUsageIsTheJobsOwn/warm`, `TestKillByTheHost\w*`, `TestJobThatIgnoresEverySignal\w*`,
	`Test\w*Frozen\w*`, `TestAnIdleSessionCannot\w*`, `TestACallPastALimit\w*`,

	// Limits that the kernel keeps by mount or by user.
	`TestFloods\w*/disk/warm`, `TestFloods\w*/inodes/warm`, `TestJobGetsOnlyItsShare\w*`,

	// Containment, above all where a job has the worker's own user id.
	`TestProbes\w*/see_cgroups`, `TestProbes\w*/see_the_worker`, `TestProbes\w*/see_another_job`, `TestProbes\w*/see_init`,
	`TestProbes\w*/read_a_host_file`, `TestProbes\w*/open_the_worker's_files`, `TestProbes\w*/reach_a_port\S*`,
	`TestProbes\w*/change_a_kernel_setting`, `TestProbes\w*/set_its_session's_weight`, `TestProbes\w*/set_another_process's_limits`,
	`TestProbes\w*/write_outside_its_folders`, `TestProbes\w*/make_a_user_namespace`, `TestProbes\w*/join_a_namespace`,
	`TestJobDoesNotLearnItsCgroup`, `TestJobHasNoCapabilities\w*`, `TestJobCannotHarmInit\w*`, `TestOddFiles\w*`,

	// Clean-up.
	`TestTreeOfACrashedWorker\w*`, `TestClosingLeavesNo\w*`,
	`TestNothingPasses\w*/warm/\S*`, `TestNothingPasses\w*/cold/a_process`,

	// That a worker without root can hand a job its input, and take its output.
	`TestStandardInputCanBeReopened/warm`, `TestOnlyFilesThatTheJobWrote\w*`,
}

// chosenPattern is for -test.run.
func chosenPattern() string {
	return "^" + strings.ReplaceAll(strings.Join(chosen, "$|^"), "/", "$/^") + "$"
}
