// Package ci renders a report for a build server: as JUnit XML, or as Markdown for a job's summary. Start with
// [Report]. All text is escaped, since it may come from a session.
package ci
