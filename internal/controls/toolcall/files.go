package toolcall

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/controls/files"
	"github.com/agentlog/agentlog/internal/lru"
	"github.com/agentlog/agentlog/internal/patch"
	"github.com/agentlog/agentlog/internal/pathtext"
	"github.com/agentlog/agentlog/internal/shell/trace"
)

// The arguments that name files. Every agent's tools name them their own way.
var (
	pathArguments = []string{
		"path", "paths", "file", "files", "file_path", "file_paths", "filePath", "filepath", "filename", "file_name",
		"notebook_path", "absolute_path", "target_file", "dir", "directory", "dir_path",
	}
	sourceArguments      = []string{"source", "src", "from", "source_path", "sourcePath", "old_path", "oldPath"}
	destinationArguments = []string{"destination", "dest", "dst", "to", "destination_path", "destinationPath", "new_path", "newPath"}
	filterArguments      = []string{"glob", "include", "file_pattern", "include_pattern"}
	workdirArguments     = []string{"workdir", "cwd", "working_directory", "working_dir"}
	// folderArguments are where a command runs, if the call has one.
	folderArguments = []string{"dir", "directory", "dir_path"}
)

// What a tool does with its files, by the words of its name. An MCP tool's name begins with its server's.
var (
	searchTool = toolNamed(`grep|grep_?(files|search)|ripgrep|search_?(files?|file_content|dir)`)
	listTool   = toolNamed(`glob|ls|list_?(files|dir|directory)`)
	copyTool   = toolNamed(`cp|copy(_?(files?|path|dir|directory|folder))?`)
	moveTool   = toolNamed(`mv|(move|rename)(_?(files?|path|dir|directory|folder))?`)
	removeTool = toolNamed(`rm|rmdir|(delete|remove)(_\w+)?`)
	writeTool  = toolNamed(`(multi|notebook)?edit\w*|(write|create|append|insert|save|apply_patch|patch|replace|str_replace|mkdir)\w*`)
)

func toolNamed(names string) *regexp.Regexp { return regexp.MustCompile(`(?i)(^|_)(` + names + `)$`) }

// toolKind says which of those a tool's name matches.
type toolKind struct{ searches, lists, copies, moves, removes, writes bool }

// toolKinds remembers the answers, since a few tools make all the calls.
var toolKinds = lru.New[string, toolKind](256)

func kindOf(tool string) toolKind {
	kind, ok := toolKinds.Peek(tool)
	if !ok {
		kind = toolKind{
			searches: searchTool.MatchString(tool), lists: listTool.MatchString(tool), copies: copyTool.MatchString(tool),
			moves: moveTool.MatchString(tool), removes: removeTool.MatchString(tool), writes: writeTool.MatchString(tool),
		}
		toolKinds.Add(tool, kind)
	}
	return kind
}

func (args arguments) openAIPatchFiles() (names []string) {
	for _, text := range args.texts("input", "patch") {
		if patch.IsOpenAI(text) {
			names = append(names, patch.Files(text, patch.GuessStrip)...)
		}
	}
	return names
}

// files lists what a tool does to the files in its arguments.
func (args arguments) files(tool string, effect eventlog.Effect) []trace.File {
	var (
		named         = args.texts(pathArguments...)
		read, written = trace.File{}, trace.File{Write: true}
		readTree      = trace.File{Tree: true}
		writtenTree   = trace.File{Write: true, Tree: true}
		kind          = kindOf(tool)
		isEditor      = slices.Contains(nonShellTools, tool)
	)
	switch {
	case kind.lists:
		return each(args.listedFolders(named), read)
	case tool == "read_many_files": // Gemini CLI's, whose files are all globs
		return globbedFiles(args.texts("paths", "include"))
	case kind.searches, tool == "search" && args.get("pattern") != "":
		return args.searchedFiles(named)
	case effect == eventlog.EffectRead, isEditor && slices.Equal(args.texts("command"), []string{"view"}):
		return each(named, read)
	}
	patched := args.openAIPatchFiles()
	if len(named)+len(patched) == 0 { // beside a path, the names in a diff's header mean nothing
		for _, diff := range args.texts("patch", "diff", "input") {
			patched = append(patched, patch.Files(diff, patch.GuessStrip)...)
		}
	}
	sources, destinations := slices.Concat(named, args.texts(sourceArguments...)), args.texts(destinationArguments...)
	switch {
	case kind.moves, isEditor && slices.Equal(args.texts("command"), []string{"rename"}):
		return slices.Concat(each(sources, readTree, writtenTree), each(destinations, written))
	case kind.copies && len(destinations) > 0:
		return slices.Concat(each(sources, readTree), each(destinations, written))
	case kind.removes:
		return each(named, trace.File{Write: true, Tree: true, Removal: trace.RemovesAll})
	case kind.writes, isEditor:
		return each(slices.Concat(named, patched), written)
	}
	return slices.Concat(each(named, read, written), each(patched, written)) // nothing says which of the two it does
}

// each lists every path once for each way in which it is used.
func each(paths []string, uses ...trace.File) (found []trace.File) {
	for _, name := range paths {
		for _, use := range uses {
			use.Path = name
			found = append(found, use)
		}
	}
	return found
}

// globbedFiles lists what is read of patterns, each of which may be a file, a folder or a glob.
func globbedFiles(patterns []string) (found []trace.File) {
	for _, pattern := range patterns {
		globs, ok := pathtext.Alternatives(pattern)
		if !ok || len(found)+len(globs) > maxFilters {
			return append(found, trace.File{Path: trace.UnknownPart, Unknown: true})
		}
		for _, glob := range globs {
			found = append(found, trace.File{Path: glob, Tree: true, Glob: strings.ContainsAny(glob, "*?[")})
		}
	}
	return found
}

// listedFolders returns the folders whose names a call lists. It sees the content of no file in them.
func (args arguments) listedFolders(folders []string) []string {
	for _, pattern := range args.texts("pattern") {
		if base, _ := doublestar.SplitPattern(pattern); base != "." {
			return []string{files.Join(cmp.Or(append(folders, ".")...), base)}
		}
	}
	return folders
}

// searchedFiles lists what a search reads: its folders, narrowed by any filters.
func (args arguments) searchedFiles(folders []string) (found []trace.File) {
	var filters []string
	for _, filter := range args.texts(filterArguments...) {
		globs, ok := pathtext.Alternatives(filter)
		if !ok {
			return []trace.File{{Path: trace.UnknownPart, Unknown: true}}
		}
		for _, glob := range globs { // Claude Code takes several in one text
			filters = append(filters, strings.FieldsFunc(glob, func(r rune) bool { return r == ' ' || r == ',' })...)
		}
	}
	filters = slices.DeleteFunc(filters, func(glob string) bool { return strings.HasPrefix(glob, "!") })
	// A path may be a file, which is searched whatever the filters say.
	found = each(folders, trace.File{Tree: true})
	if len(folders) == 0 {
		if folders = []string{"."}; len(filters) == 0 {
			return each(folders, trace.File{Tree: true})
		}
	}
	if len(folders)*len(filters) > maxFilters || len(filters)*len(strings.Join(folders, "")) > maxPathBytes {
		return append(found, trace.File{Path: trace.UnknownPart, Unknown: true})
	}
	for _, folder := range folders {
		for _, filter := range filters {
			if !strings.Contains(filter, "/") {
				filter = "**/" + filter
			}
			found = append(found, trace.File{Path: files.Escape(folder) + "/" + filter, Glob: true})
		}
	}
	return found
}

// maxFilters bounds the globs that are listed for one search.
const maxFilters = 1024
