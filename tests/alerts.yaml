# For promtool test rules.
rule_files: [../monitoring/alerts.yaml]
tests:
  - name: a sound run is quiet
    interval: 1m
    input_series:
      - {series: 'up{job="zoey"}', values: 1x120}
      - {series: 'zoey_fault{of="teacher",fault="live_teacher"}', values: 0x50 1x5 0x70}
      - {series: 'zoey_trainer_state{state="listening"}', values: 1x120}
      - {series: zoey_trainer_tokens_seen, values: 0+500x120}
      - {series: zoey_trainer_held_out_perplexity, values: 300-1x120}
    promql_expr_test:
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 55m, exp_samples: []}
      - {expr: ALERTS, eval_time: 2h, exp_samples: []}

  - name: each trouble fires its own alert
    interval: 1m
    input_series:
      - {series: 'up{job="zoey"}', values: 0x120}
      - {series: 'zoey_fault{of="trainer",fault="saving"}', values: 1x120}
      - {series: 'zoey_fault{of="teacher",fault="files"}', values: 1x120}
      - {series: zoey_teacher_paused, values: 1x120}
      - {series: 'zoey_teacher_hose_state{state="spent"}', values: 1x120}
      - {series: 'zoey_trainer_state{state="listening"}', values: 1x120}
      - {series: zoey_trainer_tokens_seen, values: 500x120}
      - {series: zoey_trainer_held_out_perplexity, values: 100x60 120x60}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 2h
        exp_samples:
          - {labels: '{alertname="ZoeyDown"}', value: 1}
          - {labels: '{alertname="ZoeyNotSaving"}', value: 1}
          - {labels: '{alertname="ZoeyFault"}', value: 1}
          - {labels: '{alertname="ZoeyPaused"}', value: 1}
          - {labels: '{alertname="ZoeyNotLearning"}', value: 1}
          - {labels: '{alertname="ZoeyBudgetSpent"}', value: 1}
          - {labels: '{alertname="ZoeyGettingWorse"}', value: 1}
