import Support

extension Problem {
    package var logFields: [(name: String, value: JSON)] {
        [("error", description.json), ("place", place.json), ("hint", hint.json)]
    }
}
