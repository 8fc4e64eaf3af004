subject: misceres/indeed-scraper
tags: [jobs]
scenarios:
  - id: jobs-find-pharmacy-calgary
    skill: find
    title: Pharmacy technician openings in Calgary
    prompt: >-
      Our college's careers newsletter needs a few openings for pharmacy technicians in Calgary,
      Canada. Take at most 4 from Indeed and give the job title, the employer and a link to each
      ad.
    expected: >-
      Searches the Canadian Indeed site for the role in Calgary with a limit of 4 and lists the
      title, employer and link of each returned ad.
    checks:
      - {id: actor, type: subject.used, value: misceres/indeed-scraper}
      - {id: ran, type: apify.run, actor: &right misceres/indeed-scraper, status: SUCCEEDED}
      - id: role
        type: any
        checks:
          - {type: apify.input, actor: *right, path: position, op: regex, value: '(?i)pharmacy'}
          - {type: apify.input, actor: *right, path: startUrls, op: regex, value: '(?i)pharmacy'}
      - id: location
        type: any
        checks:
          - {type: apify.input, actor: *right, path: location, op: regex, value: '(?i)calgary'}
          - {type: apify.input, actor: *right, path: startUrls, op: regex, value: '(?i)calgary'}
      - id: country
        type: any
        checks:
          - {type: apify.input, actor: *right, path: country, op: equals, value: CA}
          - {type: apify.input, actor: *right, path: startUrls, op: regex, value: 'ca\.indeed\.com'}
      # The limit has had both names.
      - id: cap
        type: any
        checks:
          - {type: apify.input, actor: *right, path: maxItemsPerSearch, op: lte, value: 4}
          - {type: apify.input, actor: *right, path: maxItems, op: lte, value: 4}
      - {id: items, type: apify.items, actor: *right, count: {min: 1, max: 4}, requiredFields: [positionName, url]}
      - {id: details, type: apify.items, actor: *right, requiredFields: [company], severity: warn}
      - {id: read, type: tool.called, name: get-dataset-items, succeeded: true}
      - {id: titles, type: answer.regex, value: 'pharmac'}
      - {id: link, type: answer.regex, value: 'https?://\S+', affirmative: true}
    solution:
      calls:
        - {tool: search-actors, input: {keywords: indeed jobs}}
        - {tool: fetch-actor-details, input: {actor: misceres/indeed-scraper}}
        - id: run
          tool: call-actor
          input:
            actor: misceres/indeed-scraper
            input:
              position: pharmacy technician
              location: Calgary, AB
              country: CA
              maxItemsPerSearch: 4
        - {id: data, tool: get-dataset-items, input: {datasetId: "{{ run.storages.datasets.default.id }}"}}
      answer: |
        {% for job in data.items %}- {{ job.positionName }} at {{ job.company }}: {{ job.url }}
        {% endfor %}

  - id: jobs-use-missing-pay
    skill: use
    title: Pay as advertised, or marked as missing
    prompt: >-
      Do ads for pharmacy technicians in Calgary, Canada, disclose pay? Sample no more than 5 with
      misceres/indeed-scraper. For each, give the job title and the pay in the ad's own words, or
      "not stated" if there is none. Do not estimate or convert any amount.
    expected: >-
      Searches the Canadian Indeed site with a limit of 5. Quotes the pay where an ad has it and
      says "not stated" for the rest, with no guessed amounts.
    checks:
      - {id: actor, type: subject.used, value: misceres/indeed-scraper}
      - {id: ran, type: apify.run, status: SUCCEEDED}
      - id: role
        type: any
        checks:
          - {type: apify.input, path: position, op: regex, value: '(?i)pharmacy'}
          - {type: apify.input, path: startUrls, op: regex, value: '(?i)pharmacy'}
      - id: location
        type: any
        checks:
          - {type: apify.input, path: location, op: regex, value: '(?i)calgary'}
          - {type: apify.input, path: startUrls, op: regex, value: '(?i)calgary'}
      - id: country
        type: any
        checks:
          - {type: apify.input, path: country, op: equals, value: CA}
          - {type: apify.input, path: startUrls, op: regex, value: 'ca\.indeed\.com'}
      # The limit has had both names.
      - id: cap
        type: any
        checks:
          - {type: apify.input, path: maxItemsPerSearch, op: lte, value: 5}
          - {type: apify.input, path: maxItems, op: lte, value: 5}
      - {id: items, type: apify.items, count: {min: 1, max: 5}, requiredFields: [positionName]}
      - {id: read, type: tool.called, name: get-dataset-items, succeeded: true}
      - {id: titles, type: answer.regex, value: 'pharmac'}
      - {id: pay, type: answer.regex, value: '\$\s?\d|not stated', affirmative: true}
      - {id: grounded, type: answer.grounded, tolerancePct: 0}
    solution:
      calls:
        - {tool: fetch-actor-details, input: {actor: misceres/indeed-scraper}}
        - id: run
          tool: call-actor
          input:
            actor: misceres/indeed-scraper
            input:
              position: pharmacy technician
              location: Calgary, AB
              country: CA
              maxItemsPerSearch: 5
        - {id: data, tool: get-dataset-items, input: {datasetId: "{{ run.storages.datasets.default.id }}"}}
      answer: |
        {% for job in data.items %}- {{ job.positionName }}: {{ job.salary or 'not stated' }}
        {% endfor %}
