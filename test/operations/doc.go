// Package operations follows docs/operations.md, command by command, on machines that are namespaces.
// Everything, their network included, is within namespaces that the test makes, and ends with it.
package operations
