package export

import (
	"encoding/csv"
	"encoding/json"
	"fmt"
	"io"
	"strconv"

	"google.golang.org/protobuf/types/known/timestamppb"

	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

// Listing writes executions for a spreadsheet, one a row. The first page of a file gets the header.
func Listing(w io.Writer, executions []*sandqv1.Execution, first bool) error {
	var rows [][]string
	if first {
		// The byte order mark tells Excel that this is UTF-8.
		rows = append(rows, []string{
			"\uFEFFexecution", "create_time", "finish_time", "state", "language", "principal", "end_user", "labels", "batch", "attempt", "worker",
			"message", "exit_code", "queue_seconds", "wall_seconds", "cpu_seconds", "peak_memory_bytes",
		})
	}
	for _, e := range executions {
		var labels []byte
		if len(e.GetLabels()) > 0 {
			labels, _ = json.Marshal(e.GetLabels()) // Strings always encode.
		}
		figures := make([]string, 5)
		if r := e.GetResult(); r != nil {
			seconds := func(s float64) string { return strconv.FormatFloat(s, 'f', 6, 64) }
			figures = []string{fmt.Sprint(r.GetExitCode()), seconds(r.GetQueueSeconds()), seconds(r.GetWallSeconds()), seconds(r.GetCpuSeconds()), fmt.Sprint(r.GetPeakMemoryBytes())}
		}
		rows = append(rows, append([]string{
			e.GetId(), stampCell(e.GetCreateTime()), stampCell(e.GetFinishTime()), e.GetState().String(), textCell(e.GetLanguage()),
			textCell(e.GetPrincipal()), textCell(e.GetEndUser()), textCell(string(labels)), e.GetBatchId(), fmt.Sprint(e.GetAttempt()),
			textCell(e.GetWorker()), textCell(e.GetResult().GetMessage()),
		}, figures...))
	}
	table := csv.NewWriter(w)
	table.UseCRLF = true
	return table.WriteAll(rows)
}

func stampCell(t *timestamppb.Timestamp) string {
	if t == nil {
		return ""
	}
	return t.AsTime().Format("2006-01-02T15:04:05.000000Z")
}
