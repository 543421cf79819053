# Prometheus alert rules for Zoey's services. Name this file under rule_files, and scrape them as the job "zoey".
groups:
  - name: zoey
    rules:
      - alert: ZoeyDown
        expr: up{job="zoey"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer."

      - alert: ZoeyNotSaving
        expr: zoey_fault{fault=~"saving|no_store"} == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "Checkpoints are not being saved. The {{ $labels.of }} has the cause in Status, under faults."

      - alert: ZoeyFault
        expr: zoey_fault{fault!~"saving|no_store"} == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The {{ $labels.of }} has the fault {{ $labels.fault }}. Its Status has the cause, under faults."

      - alert: ZoeyPaused
        expr: zoey_trainer_state{state="paused"} == 1 or zoey_teacher_paused == 1
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has been paused for an hour."

      - alert: ZoeyNotLearning
        expr: zoey_trainer_state{state="listening"} == 1 and ignoring (state) changes(zoey_trainer_tokens_seen[30m]) == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "A live teacher is writing, but nothing has been learnt for half an hour."

      - alert: ZoeyBudgetSpent
        expr: zoey_teacher_hose_state{state="spent"} == 1
        labels: {severity: info}
        annotations:
          summary: "The live teacher has spent its token budget. Teacher.Configure gives it another."

      - alert: ZoeyGettingWorse
        expr: zoey_trainer_held_out_perplexity > 1.1 * min_over_time(zoey_trainer_held_out_perplexity[1d])
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Held-out perplexity is a tenth above its best of the last day. Trainer.Rollback undoes a bad feed."
