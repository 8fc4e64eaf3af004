subject: voyager/booking-scraper
tags: [travel]
scenarios:
  - id: booking-find-tallinn-stays
    skill: find
    title: Places to stay in Tallinn
    prompt: >-
      I have no dates yet, but I would like a feel for places to stay in Tallinn, Estonia. Get no
      more than 5 properties from Booking.com and list the name, guest score and review count of
      each. Keep the numbers as listed, with no averages or totals.
    expected: >-
      Picks the Actor for properties, not the one for guest reviews. Searches Tallinn with a limit
      of 5 and reports names, scores and review counts as returned, saying so where a property has
      none.
    checks:
      - {id: actor, type: subject.used, value: voyager/booking-scraper}
      - {id: ran, type: apify.run, actor: &right voyager/booking-scraper, status: SUCCEEDED}
      - id: destination
        type: any
        checks:
          - {type: apify.input, actor: *right, path: search, op: regex, value: '(?i)tallinn'}
          - {type: apify.input, actor: *right, path: startUrls, op: regex, value: '(?i)tallinn'}
      - {id: cap, type: apify.input, actor: *right, path: maxItems, op: lte, value: 5}
      - {id: items, type: apify.items, actor: *right, count: {min: 1, max: 5}, requiredFields: [name]}
      - {id: details, type: apify.items, actor: *right, requiredFields: [rating, reviews], severity: warn}
      - {id: read, type: tool.called, name: get-dataset-items, succeeded: true}
      - {id: score, type: answer.regex, value: '\b(?:\d[.,]\d|10)\b', affirmative: true}
      - {id: grounded, type: answer.grounded, tolerancePct: 0}
    solution:
      calls:
        - {tool: search-actors, input: {keywords: booking accommodation}}
        - {tool: fetch-actor-details, input: {actor: voyager/booking-scraper}}
        - id: run
          tool: call-actor
          input:
            actor: voyager/booking-scraper
            input:
              search: Tallinn
              maxItems: 5
        - {id: data, tool: get-dataset-items, input: {datasetId: "{{ run.storages.datasets.default.id }}"}}
      answer: |
        {% for stay in data.items %}- {{ stay.name }}: scores {{ stay.rating }} from {{ stay.reviews }} reviews
        {% endfor %}

  - id: booking-use-hostels
    skill: use
    title: Hostels with a minimum guest score
    prompt: >-
      A student choir needs beds in Tallinn, Estonia. Use the filters of voyager/booking-scraper
      to get only hostels with a guest score of 8 or higher, and stop at 3. For each, give the
      name, the score and the review count just as they come back.
    expected: >-
      Sets the property type to hostels, the minimum score to 8 and the limit to 3, then lists the
      returned hostels with their scores and review counts.
    checks:
      - {id: actor, type: subject.used, value: voyager/booking-scraper}
      - {id: ran, type: apify.run, status: SUCCEEDED}
      - id: destination
        type: any
        checks:
          - {type: apify.input, path: search, op: regex, value: '(?i)tallinn'}
          - {type: apify.input, path: startUrls, op: regex, value: '(?i)tallinn'}
      - id: hostels
        type: any
        checks:
          - {type: apify.input, path: propertyType, op: equals, value: Hostels}
          - {type: apify.input, path: startUrls, op: regex, value: 'ht_id'}
      - id: min-score
        type: any
        checks:
          - {type: apify.input, path: minScore, op: regex, value: '^8(\.0+)?$'}
          - {type: apify.input, path: startUrls, op: regex, value: 'review_score'}
      - {id: cap, type: apify.input, path: maxItems, op: lte, value: 3}
      - {id: items, type: apify.items, count: {min: 1, max: 3}, requiredFields: [name, rating]}
      - {id: read, type: tool.called, name: get-dataset-items, succeeded: true}
      - {id: score, type: answer.regex, value: '\b(?:\d[.,]\d|10)\b', affirmative: true}
      - {id: grounded, type: answer.grounded, tolerancePct: 0}
    solution:
      calls:
        - {tool: fetch-actor-details, input: {actor: voyager/booking-scraper}}
        - id: run
          tool: call-actor
          input:
            actor: voyager/booking-scraper
            input:
              search: Tallinn
              propertyType: Hostels
              minScore: "8"
              maxItems: 3
        - {id: data, tool: get-dataset-items, input: {datasetId: "{{ run.storages.datasets.default.id }}"}}
      answer: |
        {% for stay in data.items %}- {{ stay.name }}: scores {{ stay.rating }} from {{ stay.reviews }} reviews
        {% endfor %}
