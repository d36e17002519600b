groups:
  - name: brine
    rules:
      - alert: BrineDown
        expr: up{job="brine"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer on its monitor port."

      - alert: BrineRestarting
        expr: changes(process_start_time_seconds{job="brine"}[30m]) > 2
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has restarted {{ $value }} times in half an hour."

      - alert: BrineHeapGrowing
        expr: >-
          min_over_time(go_gc_heap_live_bytes{job="brine"}[1h])
          - min_over_time(go_gc_heap_live_bytes{job="brine"}[1h] offset 1h) > 2e6
        for: 3h
        labels: {severity: warning}
        annotations:
          summary: "The live heap of {{ $labels.instance }} has risen by over 2 MB an hour for three hours."

      - alert: BrineGoroutinesGrowing
        expr: >-
          min_over_time(go_goroutines{job="brine"}[1h])
          - min_over_time(go_goroutines{job="brine"}[1h] offset 1h) > 50
        for: 3h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has gained over 50 goroutines an hour for three hours."

      - alert: BrineDescriptorsLow
        expr: process_open_fds{job="brine"} / process_max_fds{job="brine"} > 0.8
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} uses over 80% of its file descriptors."

      - alert: BrineBusBacklog
        expr: brine_bus_queued_bytes > 16e6
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Over 16 MB waits on the {{ $labels.bus }} bus of {{ $labels.instance }}."

      - alert: BrineSubscribersCut
        expr: increase(brine_bus_disconnects_total[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cut {{ $labels.reason }} subscribers from its {{ $labels.bus }} bus."

      - alert: BrinePoolBacklog
        expr: brine_pool_queued > brine_pool_workers
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Requests wait in the {{ $labels.pool }} pool of {{ $labels.instance }}."

      - alert: BrinePoolRefusing
        expr: increase(brine_pool_refused_total{reason="full"}[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "The {{ $labels.pool }} pool of {{ $labels.instance }} is full, and refuses requests."

      - alert: BrineReturnsNotStored
        expr: increase(brine_master_returns_failed_total[5m]) > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot store returns. Is its disk full?"

      - alert: BrineEventsLost
        expr: increase(brine_master_events_lost_total[10m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.listener }} on {{ $labels.instance }} has {{ $labels.reason }} events."

      - alert: BrineSignInsRefused
        expr: increase(brine_master_sign_ins_total{outcome=~"denied|full"}[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} answered sign-ins with {{ $labels.outcome }}."

      - alert: BrineMinionDisconnected
        expr: brine_minion_masters_connected < brine_minion_masters_wanted
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has no link to a master."

      - alert: BrineReturnsHeld
        expr: brine_minion_held_returns > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} holds {{ $value }} results that no master has taken."

      - alert: BrineAPIWithoutMaster
        expr: brine_api_master_connected == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot reach its master."

      - alert: BrineAPIErrors
        expr: >-
          sum without (route, status) (rate(brine_api_requests_total{status=~"5.."}[5m]))
          / sum without (route, status) (rate(brine_api_requests_total[5m])) > 0.05
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} fails over 5% of its requests."
