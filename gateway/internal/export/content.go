package export

import (
	"slices"
	"strings"
	"unicode/utf8"
)

// An object is one of JSON.
type object = map[string]any

// content gives a record's values by name, but for some. A text that is not exact has further
// members that say so.
func (r *Record) content(but ...string) object {
	content := object{}
	for _, v := range r.Values {
		switch {
		case slices.Contains(but, v.Name):
		case v.Gone:
			content[v.Name] = nil
		case v.Items != nil:
			content[v.Name] = v.list()
		default:
			data := v.start()
			content[v.Name] = string(data)
			if !utf8.Valid(data) {
				content[v.Name+"_bytes"] = v.Data
			}
			if v.cut() {
				content[v.Name+"_size"] = v.Size
			}
			if v.cut() || v.Name == "code" {
				content[v.Name+"_sha256"] = v.sha256()
			}
		}
	}
	return content
}

// list gives back its shape to what a commitment flattened.
func (v Value) list() any {
	switch v.Name {
	case "labels":
		labels := object{}
		for pair := range slices.Chunk(v.Items, 2) {
			labels[pair[0]] = pair[1]
		}
		return labels
	case "input_files", "output_files":
		var files []object
		for file := range slices.Chunk(v.Items, 3) {
			files = append(files, object{"path": file[0], "sha256": file[1], "executable": file[2] == "true"})
		}
		return files
	}
	return v.Items
}

// address is where an entry's actor called from, or the first of a summary's addresses.
func (r *Record) address() string {
	first, _, _ := strings.Cut(string(r.value("address").Data)+string(r.value("addresses").Data), " ")
	return first
}
