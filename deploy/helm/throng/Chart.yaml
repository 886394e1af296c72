apiVersion: v2
name: throng
description: A distributed load generator that knows the truth about what it sent
version: 0.1.0
appVersion: 0.1.0
