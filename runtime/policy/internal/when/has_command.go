package when

import "cel.dev/cel-go/common/types"

// HasCommand reports whether a call has a shell command for a condition to see, or something in its place.
func HasCommand(tool, args string) bool {
	parsed, err := parseArguments(args)
	return err == nil && command(tool, parsed) != types.String("")
}
