# For promtool test rules. In each case the alert must fire for the instance
# "bad", and stay quiet for "good".
rule_files:
  - alerts.yml
evaluation_interval: 1m

tests:
  - name: BrineDown
    interval: 1m
    input_series:
      - {series: 'up{job="brine",instance="good"}', values: 1x8 0 1}
      - {series: 'up{job="brine",instance="bad"}', values: 1x4 0x5}
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="BrineDown", alertstate="firing"})
        eval_time: 10m
        exp_samples: [{labels: '{instance="bad"}', value: 1}]

  - name: BrineRestarting
    interval: 1m
    input_series:
      - {series: 'process_start_time_seconds{job="brine",instance="good"}', values: 1x4 300x5}
      - {series: 'process_start_time_seconds{job="brine",instance="bad"}', values: 1+60x10}
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="BrineRestarting", alertstate="firing"})
        eval_time: 10m
        exp_samples: [{labels: '{instance="bad"}', value: 1}]

  - name: BrineHeapGrowing
    interval: 1m
    input_series:
      - {series: 'go_gc_heap_live_bytes{job="brine",instance="good"}', values: 5000000x150 50000000x150}
      - {series: 'go_gc_heap_live_bytes{job="brine",instance="bad"}', values: 5000000+50000x300}
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="BrineHeapGrowing", alertstate="firing"})
        eval_time: 300m
        exp_samples: [{labels: '{instance="bad"}', value: 1}]

  - name: BrineGoroutinesGrowing
    interval: 1m
    input_series:
      - {series: 'go_goroutines{job="brine",instance="good"}', values: 200x150 9000x150}
      - {series: 'go_goroutines{job="brine",instance="bad"}', values: 200+1x300}
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="BrineGoroutinesGrowing", alertstate="firing"})
        eval_time: 300m
        exp_samples: [{labels: '{instance="bad"}', value: 1}]

  - name: BrineDescriptorsLow
    interval: 1m
    input_series:
      - {series: 'process_open_fds{job="brine",instance="good"}', values: 790x10}
      - {series: 'process_open_fds{job="brine",instance="bad"}', values: 810x10}
      - {series: 'process_max_fds{job="brine",instance="good"}', values: 1000x10}
      - {series: 'process_max_fds{job="brine",instance="bad"}', values: 1000x10}
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="BrineDescriptorsLow", alertstate="firing"})
        eval_time: 10m
        exp_samples: [{labels: '{instance="bad"}', value: 1}]

  - name: BrineBusBacklog
    interval: 1m
    input_series:
      - {series: 'brine_bus_queued_bytes{bus="events",instance="good"}', values: 0x7 30000000x2}
      - {series: 'brine_bus_queued_bytes{bus="events",instance="bad"}', values: 20000000x10}
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="BrineBusBacklog", alertstate="firing"})
        eval_time: 10m
        exp_samples: [{labels: '{instance="bad"}', value: 1}]

  - name: BrineSubscribersCut
    interval: 1m
    input_series:
      - {series: 'brine_bus_disconnects_total{bus="events",reason="slow",instance="good"}', values: 3x10}
      - {series: 'brine_bus_disconnects_total{bus="events",reason="slow",instance="bad"}', values: 3x5 4x4}
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="BrineSubscribersCut", alertstate="firing"})
        eval_time: 10m
        exp_samples: [{labels: '{instance="bad"}', value: 1}]

  - name: BrinePoolBacklog
    interval: 1m
    input_series:
      - {series: 'brine_pool_queued{pool="pillar",instance="good"}', values: 4x10}
      - {series: 'brine_pool_queued{pool="pillar",instance="bad"}', values: 40x10}
      - {series: 'brine_pool_workers{pool="pillar",instance="good"}', values: 5x10}
      - {series: 'brine_pool_workers{pool="pillar",instance="bad"}', values: 5x10}
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="BrinePoolBacklog", alertstate="firing"})
        eval_time: 10m
        exp_samples: [{labels: '{instance="bad"}', value: 1}]

  - name: BrinePoolRefusing
    interval: 1m
    input_series:
      - {series: 'brine_pool_refused_total{pool="runners",reason="full",instance="good"}', values: 2x10}
      - {series: 'brine_pool_refused_total{pool="runners",reason="full",instance="bad"}', values: 0+1x10}
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="BrinePoolRefusing", alertstate="firing"})
        eval_time: 10m
        exp_samples: [{labels: '{instance="bad"}', value: 1}]

  - name: BrineReturnsNotStored
    interval: 1m
    input_series:
      - {series: 'brine_master_returns_failed_total{instance="good"}', values: 1x10}
      - {series: 'brine_master_returns_failed_total{instance="bad"}', values: 0+5x10}
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="BrineReturnsNotStored", alertstate="firing"})
        eval_time: 10m
        exp_samples: [{labels: '{instance="bad"}', value: 1}]

  - name: BrineEventsLost
    interval: 1m
    input_series:
      - {series: 'brine_master_events_lost_total{listener="reactor",reason="missed",instance="good"}', values: 0x10}
      - {series: 'brine_master_events_lost_total{listener="reactor",reason="missed",instance="bad"}', values: 0x5 100x4}
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="BrineEventsLost", alertstate="firing"})
        eval_time: 10m
        exp_samples: [{labels: '{instance="bad"}', value: 1}]

  - name: BrineSignInsRefused
    interval: 1m
    input_series:
      - {series: 'brine_master_sign_ins_total{outcome="denied",instance="good"}', values: 0x10}
      - {series: 'brine_master_sign_ins_total{outcome="denied",instance="bad"}', values: 0+1x10}
      - {series: 'brine_master_sign_ins_total{outcome="accept",instance="good"}', values: 0+9x10}
      - {series: 'brine_master_sign_ins_total{outcome="accept",instance="bad"}', values: 0x10}
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="BrineSignInsRefused", alertstate="firing"})
        eval_time: 10m
        exp_samples: [{labels: '{instance="bad"}', value: 1}]

  - name: BrineMinionDisconnected
    interval: 1m
    input_series:
      - {series: 'brine_minion_masters_connected{instance="good"}', values: 1x7 0x2}
      - {series: 'brine_minion_masters_connected{instance="bad"}', values: 1x10}
      - {series: 'brine_minion_masters_wanted{instance="good"}', values: 1x10}
      - {series: 'brine_minion_masters_wanted{instance="bad"}', values: 2x10}
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="BrineMinionDisconnected", alertstate="firing"})
        eval_time: 10m
        exp_samples: [{labels: '{instance="bad"}', value: 1}]

  - name: BrineReturnsHeld
    interval: 1m
    input_series:
      - {series: 'brine_minion_held_returns{instance="good"}', values: 0x10 3x9}
      - {series: 'brine_minion_held_returns{instance="bad"}', values: 3x20}
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="BrineReturnsHeld", alertstate="firing"})
        eval_time: 20m
        exp_samples: [{labels: '{instance="bad"}', value: 1}]

  - name: BrineAPIWithoutMaster
    interval: 1m
    input_series:
      - {series: 'brine_api_master_connected{instance="good"}', values: 1x9 0}
      - {series: 'brine_api_master_connected{instance="bad"}', values: 1x4 0x5}
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="BrineAPIWithoutMaster", alertstate="firing"})
        eval_time: 10m
        exp_samples: [{labels: '{instance="bad"}', value: 1}]

  - name: BrineAPIErrors
    interval: 1m
    input_series:
      - {series: 'brine_api_requests_total{route="/",status="200",instance="good"}', values: 0+100x10}
      - {series: 'brine_api_requests_total{route="/",status="200",instance="bad"}', values: 0+100x10}
      - {series: 'brine_api_requests_total{route="/",status="503",instance="good"}', values: 0+1x10}
      - {series: 'brine_api_requests_total{route="/",status="503",instance="bad"}', values: 0+10x10}
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="BrineAPIErrors", alertstate="firing"})
        eval_time: 10m
        exp_samples: [{labels: '{instance="bad"}', value: 1}]
