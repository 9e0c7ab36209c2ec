import HTTP

/// The console's files, which the build embeds from the Page folder.
enum Page {
    /// The header fields of every response. Trusted Types make the browser refuse to parse text as markup.
    static let protections: [(name: String, value: String)] = [
        (
            "Content-Security-Policy",
            "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
                + "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
        ),
        ("Cross-Origin-Resource-Policy", "same-origin"), ("Cross-Origin-Opener-Policy", "same-origin"),
        ("Referrer-Policy", "no-referrer"),
    ]

    private static let assets: [String: (type: String, bytes: [UInt8])] = [
        "/": ("text/html", PackageResources.index_html),
        "/console.css": ("text/css", PackageResources.console_css),
        "/icon.svg": ("image/svg+xml", PackageResources.icon_svg),
        "/console.js": ("text/javascript", PackageResources.console_js),
        "/parts.js": ("text/javascript", PackageResources.parts_js),
        "/violations.js": ("text/javascript", PackageResources.violations_js),
        "/violation.js": ("text/javascript", PackageResources.violation_js),
        "/inventory.js": ("text/javascript", PackageResources.inventory_js),
        "/charts.js": ("text/javascript", PackageResources.charts_js),
        "/partners.js": ("text/javascript", PackageResources.partners_js),
    ]

    static func asset(at path: String) -> LocalResponse? {
        assets[path].map { asset in
            var response = LocalResponse(
                status: 200, reason: "OK", body: String(decoding: asset.bytes, as: UTF8.self))
            response.contentType = asset.type + "; charset=utf-8"
            return response
        }
    }
}
