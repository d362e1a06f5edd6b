package view

// MigrateCommand is how to make a file the project's log.
func MigrateCommand(file string, flags ...string) string {
	return commandLine("migrate", []string{file}, flags...)
}

// ImportCommand is how to copy a file's sessions into the log.
func ImportCommand(file string) string { return commandLine("import", []string{file}) }
