package atif

import (
	"strings"

	"github.com/agentlog/agentlog/internal/jsonfile"
	"github.com/agentlog/agentlog/internal/loose"
	"github.com/agentlog/agentlog/replay/transcript/internal/convo"
	"github.com/agentlog/agentlog/replay/transcript/internal/format"
)

// Shapes lists the layouts that this package recognises.
var Shapes = []format.Shape{
	{Name: "ATIF", Matches: isATIF, Evidence: format.BySignature, ReadValue: read},
}

func isATIF(v jsonfile.Value, k jsonfile.Keys) bool { return versionOf(v, k) != "" }

// versionOf returns the version of ATIF that a value names, or "" if it is not ATIF.
func versionOf(v jsonfile.Value, k jsonfile.Keys) string {
	if !k["schema_version"] {
		return ""
	}
	if version := strings.TrimSpace(loose.TextOf(v.Member("schema_version").Raw)); strings.HasPrefix(strings.ToUpper(version), "ATIF") {
		return version
	}
	return ""
}

func read(d *jsonfile.Document, v jsonfile.Value) ([]*convo.Conversation, error) {
	k := jsonfile.KeysOf(v)
	if version := versionOf(v, k); !strings.HasPrefix(strings.ToUpper(version)+".", "ATIF-V1.") {
		return nil, d.Errorf(v.Offset, "it is %.40q, and only ATIF-v1.x can be read", version)
	} else if !k["steps"] {
		return nil, d.Errorf(v.Offset, "the trajectory has no steps")
	}
	var t trajectory
	if err := d.Decode(v, &t); err != nil {
		return nil, err
	}
	return t.appendTo(nil, nil), nil
}
