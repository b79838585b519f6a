apiVersion: v2
name: schedlog
description: A flight recorder and time machine for Volcano, Kueue and YuniKorn
type: application
version: 0.1.0
appVersion: 0.1.0
