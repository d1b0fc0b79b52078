package console

import (
	"io"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/sandq-dev/sandq/gateway/internal/export"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

const rowsOfAPage = 50

func (f *filter) executions() *sandqv1.ListExecutionsRequest {
	return &sandqv1.ListExecutionsRequest{
		States: f.states(), Language: f.Get("language"), Labels: f.labels(), BatchId: f.id("batch"), Principal: f.Get("principal"),
		EndUser: f.Get("end_user"), StartTime: f.time("from"), EndTime: f.time("to"),
	}
}

func (v *visit) executions() error {
	f := v.filter()
	if id := f.id("id"); id != "" && f.fault == nil {
		return v.redirect(executionPath(id))
	}
	return v.listExecutions("executions", f, f.executions())
}

func (v *visit) approvals() error {
	return v.listExecutions("approvals", v.filter(), &sandqv1.ListExecutionsRequest{States: []sandqv1.State{sandqv1.State_AWAITING_APPROVAL}})
}

func (v *visit) listExecutions(name string, f *filter, request *sandqv1.ListExecutionsRequest) error {
	page := listing[*sandqv1.Execution]{Filter: f, States: statesFrom(sandqv1.State_AWAITING_APPROVAL)}
	if f.fault != nil {
		return v.showDespite(f.fault, name, page)
	}
	request.PageSize, request.PageToken = rowsOfAPage, f.Get("page")
	reply, err := v.api.ListExecutions(v.ctx, request)
	page.Rows, page.Next = reply.GetExecutions(), reply.GetNextPageToken()
	page.Short = page.Next != "" && len(page.Rows) < rowsOfAPage
	return v.showDespite(err, name, page)
}

func (v *visit) exportExecutions() error {
	f := v.filter()
	request, format := f.executions(), f.Get("format")
	if format != "csv" && format != "jsonl" {
		return status.Error(codes.InvalidArgument, "format: give csv or jsonl")
	} else if f.fault != nil {
		return f.fault
	}
	request.PageSize = 1000
	return v.attach("executions."+format, func(w io.Writer) error {
		for first := true; first || request.GetPageToken() != ""; first = false {
			reply, err := v.api.ListExecutions(v.ctx, request)
			if err == nil && format == "csv" {
				err = export.Listing(w, reply.GetExecutions(), first)
			} else if err == nil {
				_, err = io.WriteString(w, jsonLines(reply.GetExecutions()))
			}
			if err != nil {
				return err
			}
			request.PageToken = reply.GetNextPageToken()
		}
		return nil
	})
}
