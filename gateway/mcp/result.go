package mcp

import (
	"bytes"
	"fmt"
	"image"
	_ "image/jpeg" // For DecodeConfig.
	_ "image/png"
	"slices"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
	"github.com/sandq-dev/sandq/render"
)

// A model's API refuses a whole conversation for one image that is broken or too large.
const (
	maxImages      = 8
	maxImageBytes  = 3 << 20
	maxImagePixels = 8000
)

func resultOf(e *sandqv1.Execution) *mcp.CallToolResult {
	text := render.Result(e, render.DefaultBytes)
	if e.GetResult() == nil {
		return say(text + "Call get_result with that id to wait for it.\n")
	}
	shown, leftOut := images(e.GetResult())
	if leftOut > 0 {
		text += fmt.Sprintf("%d images are not shown. At most %d are, each a whole PNG or JPEG of up to %d MiB and %d pixels a side.\n", leftOut, maxImages, maxImageBytes>>20, maxImagePixels)
	}
	result := say(text)
	result.Content, result.IsError = append(result.Content, shown...), e.GetState() != sandqv1.State_SUCCEEDED
	return result
}

// images gives what a program displayed, and then those of its files that are images.
func images(r *sandqv1.Result) (shown []mcp.Content, leftOut int) {
	var candidates, seen [][]byte
	for _, display := range r.GetDisplays() {
		candidates = append(candidates, display.GetPng())
	}
	for _, file := range r.GetFiles() {
		candidates = append(candidates, file.GetData())
	}
	for _, data := range candidates {
		size, format, err := image.DecodeConfig(bytes.NewReader(data))
		switch {
		case err != nil || slices.ContainsFunc(seen, func(other []byte) bool { return bytes.Equal(other, data) }):
		case len(shown) == maxImages || !whole(format, data) || len(data) > maxImageBytes || max(size.Width, size.Height) > maxImagePixels:
			leftOut++
		default:
			shown, seen = append(shown, &mcp.ImageContent{Data: data, MIMEType: "image/" + format}), append(seen, data)
		}
	}
	return shown, leftOut
}

// whole tells an image from one that a timeout or a full disk cut short. Decoding it could take 256 MiB.
func whole(format string, data []byte) bool {
	if format == "png" {
		return bytes.Contains(data, []byte("IEND\xae\x42\x60\x82"))
	}
	const startOfScan, endOfImage = "\xff\xda", "\xff\xd9"
	return format == "jpeg" && bytes.LastIndex(data, []byte(endOfImage)) > bytes.LastIndex(data, []byte(startOfScan))
}
