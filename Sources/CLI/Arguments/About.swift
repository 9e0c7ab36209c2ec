/// What `--version` and the manual page say, apart from the commands.
package struct About: Sendable {
    /// A section of the manual page, such as the environment variables.
    package struct Topic: Sendable {
        let title: String
        let entries: [(key: String, value: String)]

        package init(_ title: String, _ entries: KeyValuePairs<String, String>) {
            self.title = title
            self.entries = Array(entries)
        }
    }

    /// A few words, as `apropos` lists them.
    let headline: String
    let version: String
    let libraries: [String]
    let topics: [Topic]

    package init(headline: String, version: String, libraries: [String], topics: [Topic]) {
        self.headline = headline
        self.version = version
        self.libraries = libraries
        self.topics = topics
    }
}
