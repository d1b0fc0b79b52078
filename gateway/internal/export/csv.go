package export

import (
	"bytes"
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// CSV is a row for each entry, made to be opened in a spreadsheet.
type CSV struct{}

var csvColumns = []string{
	"index", "time_utc", "type", "principal", "address", "execution", "language", "end_user", "labels", "state", "exit_code",
	"worker", "code", "code_sha256", "stdout", "stderr", "message", "other_content", "entry",
}

// Room is enough to fill a cell with characters of any width.
func (CSV) Room(string) int { return 3 * maxCellUnits }

// Header begins with a byte order mark, without which Excel reads the file in a local code page.
func (CSV) Header() []byte {
	return []byte("\uFEFF" + strings.Join(csvColumns, ",") + "\r\n")
}

// Footer is a last row, since a spreadsheet opens a file that was cut short without a word.
func (CSV) Footer(size int64) []byte {
	row := make([]string, len(csvColumns))
	row[2], row[len(row)-1] = "end of export", fmt.Sprintf("Complete up to and including entry %d.", size-1)
	var out bytes.Buffer
	appendRow(&out, row)
	return out.Bytes()
}

// Append implements Format.
func (CSV) Append(out *bytes.Buffer, r *Record) error {
	e, err := r.parse()
	if err != nil {
		return err
	}
	var exitCode, codeDigest string
	if e.ExitCode != nil {
		exitCode = strconv.Itoa(int(*e.ExitCode))
	}
	code := r.value("code")
	if code.Size > 0 {
		// Bare digits could pass for a number.
		codeDigest = "sha256:" + code.sha256()
	}
	content := r.content("address", "end_user", "code", "stdout", "stderr", "message")
	labels, _ := content["labels"].(object)
	delete(content, "labels")
	appendRow(out, []string{
		strconv.FormatInt(e.Index, 10), e.Time.UTC().Format(time.DateTime), textCell(e.Type), textCell(cmp.Or(e.By.Principal, r.Submitter)),
		addressCell(r.address()), idCell(e.Execution), textCell(r.Language), textCell(r.EndUser), jsonCell(labels), textCell(e.State), exitCode,
		textCell(e.Worker), valueCell(code), codeDigest, valueCell(r.value("stdout")), valueCell(r.value("stderr")), valueCell(r.value("message")),
		jsonCell(content), textCell(string(r.Body)),
	})
	return nil
}

// appendRow quotes every cell that is not empty. encoding/csv would leave a semicolon or a tab
// unquoted, and LibreOffice splits on those too unless it is told not to.
func appendRow(out *bytes.Buffer, cells []string) {
	for i, cell := range cells {
		if i > 0 {
			out.WriteByte(',')
		}
		if cell != "" {
			out.WriteByte('"')
			out.WriteString(strings.ReplaceAll(cell, `"`, `""`))
			out.WriteByte('"')
		}
	}
	out.WriteString("\r\n")
}
