# Every named check, on the languages that sandq can analyse. docs/policy-rules.md describes the keys.
#
#   sandq policy set examples/policies/strict.yaml

rules:
  - allowed_languages: [python, javascript, typescript, bash]
    action: deny

  - check: delete_files
    action: deny

  - check: start_processes
    action: deny

  - check: dynamic_evaluation
    action: deny

  - check: endless_loops
    action: deny

# Code that the checks cannot read.
unanalysable: deny

# Jobs can reach no host.
network:
  allow: []
