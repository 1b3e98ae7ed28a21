---
galaxy_info:
  role_name: iopulse
  namespace: iopulse
  author: iopulse
  description: The agents, job feed and processors of iopulse, and their rights in Kafka
  license: Apache-2.0
  min_ansible_version: "2.14"
  platforms:
    - name: Debian
      versions: [bookworm]
    - name: EL
      versions: ["8", "9"]
dependencies: []
