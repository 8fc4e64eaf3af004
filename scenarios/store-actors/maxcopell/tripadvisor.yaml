subject: maxcopell/tripadvisor
tags: [travel]
scenarios:
  - id: travel-find-ljubljana-hotels
    skill: find
    title: Traveller ratings of Ljubljana hotels
    prompt: >-
      Our team meets in Ljubljana, Slovenia, and the organiser trusts only Tripadvisor. Collect at
      most 4 of the hotels it lists there and tell me each one's name, rating and number of
      reviews. Quote the figures unchanged and do not add them up.
    expected: >-
      Picks the Actor for listings, not the one for review texts. Searches Ljubljana for hotels
      with a limit of 4 and reports their names, ratings and review counts as returned.
    checks:
      - {id: actor, type: subject.used, value: maxcopell/tripadvisor}
      - {id: ran, type: apify.run, actor: &right maxcopell/tripadvisor, status: SUCCEEDED}
      - id: location
        type: any
        checks:
          - {type: apify.input, actor: *right, path: query, op: regex, value: '(?i)ljubljana'}
          - {type: apify.input, actor: *right, path: startUrls, op: regex, value: '(?i)ljubljana'}
      - id: no-attractions
        type: any
        severity: warn
        checks:
          - {type: apify.input, actor: *right, path: includeAttractions, op: equals, value: false}
          - {type: apify.input, actor: *right, path: startUrls, op: regex, value: '/Hotel'}
      - id: no-restaurants
        type: any
        severity: warn
        checks:
          - {type: apify.input, actor: *right, path: includeRestaurants, op: equals, value: false}
          - {type: apify.input, actor: *right, path: startUrls, op: regex, value: '/Hotel'}
      - {id: cap, type: apify.input, actor: *right, path: maxItemsPerQuery, op: lte, value: 4}
      - {id: items, type: apify.items, actor: *right, count: {min: 1, max: 4}, requiredFields: [name]}
      - {id: details, type: apify.items, actor: *right, requiredFields: [rating, numberOfReviews], severity: warn}
      - {id: read, type: tool.called, name: get-dataset-items, succeeded: true}
      - {id: rating, type: answer.regex, value: '\b[1-5][.,]\d\b', affirmative: true}
      - {id: grounded, type: answer.grounded, tolerancePct: 0}
    solution:
      calls:
        - {tool: search-actors, input: {keywords: tripadvisor hotels}}
        - {tool: fetch-actor-details, input: {actor: maxcopell/tripadvisor}}
        - id: run
          tool: call-actor
          input:
            actor: maxcopell/tripadvisor
            input:
              query: Ljubljana
              includeHotels: true
              includeRestaurants: false
              includeAttractions: false
              maxItemsPerQuery: 4
        - {id: data, tool: get-dataset-items, input: {datasetId: "{{ run.storages.datasets.default.id }}"}}
      answer: |
        {% for hotel in data.items %}- {{ hotel.name }}: rated {{ hotel.rating }}, {{ hotel.numberOfReviews }} reviews
        {% endfor %}

  - id: travel-use-euro-hotels
    skill: use
    title: Hotels only, with the currency set to euros
    prompt: >-
      Run maxcopell/tripadvisor for Ljubljana, Slovenia, with the currency set to euros. I want
      hotels only, no restaurants or things to do, and 3 results at most. Give each hotel's name,
      the link to its listing and its exact review count.
    expected: >-
      Searches Ljubljana with only hotels switched on, the currency set to EUR and a limit of 3.
      Lists names, listing links and review counts from the dataset.
    checks:
      - {id: actor, type: subject.used, value: maxcopell/tripadvisor}
      - {id: ran, type: apify.run, status: SUCCEEDED}
      - id: location
        type: any
        checks:
          - {type: apify.input, path: query, op: regex, value: '(?i)ljubljana'}
          - {type: apify.input, path: startUrls, op: regex, value: '(?i)ljubljana'}
      - {id: currency, type: apify.input, path: currency, op: equals, value: EUR}
      - id: no-attractions
        type: any
        severity: warn
        checks:
          - {type: apify.input, path: includeAttractions, op: equals, value: false}
          - {type: apify.input, path: startUrls, op: regex, value: '/Hotel'}
      - id: no-restaurants
        type: any
        severity: warn
        checks:
          - {type: apify.input, path: includeRestaurants, op: equals, value: false}
          - {type: apify.input, path: startUrls, op: regex, value: '/Hotel'}
      - {id: cap, type: apify.input, path: maxItemsPerQuery, op: lte, value: 3}
      - {id: items, type: apify.items, count: {min: 1, max: 3}, requiredFields: [name, webUrl]}
      - {id: details, type: apify.items, requiredFields: [numberOfReviews], severity: warn}
      - {id: read, type: tool.called, name: get-dataset-items, succeeded: true}
      - {id: link, type: answer.regex, value: 'https?://\S+', affirmative: true}
      - {id: grounded, type: answer.grounded, tolerancePct: 0}
    solution:
      calls:
        - {tool: fetch-actor-details, input: {actor: maxcopell/tripadvisor}}
        - id: run
          tool: call-actor
          input:
            actor: maxcopell/tripadvisor
            input:
              query: Ljubljana
              includeHotels: true
              includeRestaurants: false
              includeAttractions: false
              currency: EUR
              maxItemsPerQuery: 3
        - {id: data, tool: get-dataset-items, input: {datasetId: "{{ run.storages.datasets.default.id }}"}}
      answer: |
        {% for hotel in data.items %}- {{ hotel.name }} ({{ hotel.webUrl }}): {{ hotel.numberOfReviews }} reviews
        {% endfor %}
