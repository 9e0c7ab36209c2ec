apiVersion: v2
name: pingate
description: An HTTPS egress gateway that verifies, pins and authenticates outbound connections
type: application
version: 0.1.0
appVersion: 0.1.0
