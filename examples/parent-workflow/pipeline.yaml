name: invoices
nodes:
  - name: Each
    type: forEach
    config:
      sourceArray: '{{ $trigger.result }}'
      errorMode: continue
    body:
      - name: Refuse
        type: fail
        when: '{{ $item.net < 0 }}'
        config: { code: NEGATIVE, message: the amount is negative }
      - name: Gross
        type: set
        config: { value: '{{ $item.net * 1.2 }}' }
