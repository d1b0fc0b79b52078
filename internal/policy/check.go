package policy

import "context"

// Check applies the rules to a job. An error is the machine's or a File's, never the code's.
func (p *Policy) Check(_ context.Context, job *Job) (Verdict, error) {
	var found findings
	for _, r := range p.rules {
		switch {
		case !r.appliesTo(job.Language):
		case r.subject == everyJob:
			found.add(r.name, r.action, "", 0, "The policy applies this rule to every job.")
		case r.subject != languages:
			found.add(unanalysableRule, r.action, "", 0, "This code cannot be analysed.")
		case !r.names[job.Language]:
			found.add(r.name, r.action, "", 0, "The language "+quote(job.Language)+" is not allowed.")
		}
	}
	verdict := found.verdict()
	verdict.Aliases = job.Aliases
	return verdict, nil
}
