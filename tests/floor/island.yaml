# The diary of the invented island of Marrowmere. Model-written and model-labelled.
# Each note has the questions that it answers; some share few words with it on purpose.
notes:
  ferry-winter:
    header: {timestamp: 2026-10-28, tags: [ferry], summary: Winter timetable of the ferry}
    text: [From November the ferry leaves Gullstep pier at 7:40 and 15:10., Bicycles travel free. There is no crossing on Sundays.]
    questions: ["when does the ferry leave in winter?", "can I take a bike on the ferry?", "is there a boat on Sunday?"]
  ferry-engine:
    header: {timestamp: 2026-09-14}
    text: [The ferry lost power off Cinder Rock because seaweed blocked the cooling intake., Oswick fitted a finer strainer and checks it every Monday.]
    questions: ["why did the ferry lose power?", "who checks the strainer?"]
  kiln:
    header: {timestamp: 2026-08-03, tags: [pottery]}
    text: [The kiln's thermostat reads forty degrees too low., So the blue glaze blistered on the whole batch of mugs. Fire it at cone 5 until the part arrives.]
    questions: ["what is wrong with the kiln thermostat?", "why did the glaze blister?", "what ruined the cups?"]
  clay:
    header: {timestamp: 2026-07-19, tags: [pottery], summary: Clay order}
    text: [Ordered twelve sacks of stoneware clay from Thrumble & Daughters., They are stored behind the kiln and must not freeze.]
    questions: ["who supplies our clay?", "how many sacks of stoneware did we order?"]
  bees:
    header: {timestamp: 2026-05-22}
    text: [The north hive swarmed into the chapel's pear tree., Tamsel caught the swarm in a laundry basket. The new queen is marked green.]
    questions: ["where did the bees swarm to?", "what colour is the queen marked?"]
  honey:
    header: {timestamp: 2026-09-02, summary: Honey harvest}
    text: [Three hives gave 61 jars of heather honey., A jar sells for nine crowns at the harbour stall.]
    questions: ["how much honey did we harvest?", "what is the price of a jar of honey?"]
  lighthouse-lamp:
    header: {timestamp: 2026-11-11, tags: [lighthouse, decision]}
    text: [We decided to replace the lighthouse lamp with an LED array., The old bulb drained the batteries in two foggy nights. Brindle wanted to keep it for the tourists.]
    questions: ["what did we decide about the lighthouse lamp?", "why did Brindle want to keep the old bulb?"]
  lighthouse-paint:
    header: {timestamp: 2026-06-09, tags: [lighthouse]}
    text: [The painters finished the tower in ochre and white., The scaffolding stays up until the gallery rail is welded.]
    questions: ["what colours was the lighthouse painted?", "why is the scafolding still up?"]
  tide-server:
    header: {timestamp: 2026-12-02, type: reference, summary: The tide table service}
    text: [The tide service runs on port 7412 and keeps its readings in Postgres., "`loadTideTables` reads config/tides.yaml at start, so restart after each edit."]
    questions: ["which port does the tide service use?", "what does load_tide_tables read?", "which database holds the tide readings?"]
  tide-outage:
    header: {timestamp: 2026-12-16}
    text: [The tide page was down for three hours because its certificate had expired., Renewal is now automatic and warns Quorra ten days ahead.]
    questions: ["why was the tide page down last week?", "who is warned before the cert expires?"]
  allergy:
    header: {timestamp: 2026-02-12, type: user}
    text: [I am allergic to hazelnuts and I do not eat eel., Strong tea with no sugar is always welcome.]
    questions: ["what am I allergic to?", "how do I like my tea?"]
  reports:
    header: {timestamp: 2026-03-30, type: feedback}
    text: [Keep the council reports to one page and put the costs first., Never round the harbour dues.]
    questions: ["how long should a council report be?", "write the council report on this quarter's harbour dues"]
  budget:
    header: {timestamp: 2026-11-20, tags: [council, budget]}
    text: [The council set the budget for the sea wall at 48000 crowns., "The bandstand roof has to wait until spring. Thanks to all, that sounds good."]
    questions: ["what is the budget for the sea wall?", "what did the council put off in November?"]
  well-old:
    header: {timestamp: 2026-04-04}
    text: [Boil all water from the east well. The sample showed too much nitrate.]
    questions: []
  well-new:
    header: {timestamp: 2026-06-21, supersedes: episodes/well-old.md}
    text: [The second sample from the east well was clean after the new lining., It is safe to drink again.]
    questions: ["do we have to boil water from the east well?", "is the east well safe to drink from?"]
  goat:
    header: {timestamp: 2026-10-06}
    text: ["Pellam: My goat Turnip ate the bunting again.", "Quorra: Did you call the vet?", "Pellam: Yes, she prescribed charcoal and a day of hay.", "Quorra: Great, thanks. I will mend the fence on Friday."]
    questions: ["what is the name of Pellam's goat?", "what did the veterinarian prescribe?", "when will Quorra mend the fence?"]
  choir:
    header: {timestamp: 2026-12-08}
    text: ["Tamsel: The choir rehearses in the net loft now, since the chapel is too cold.", "Oswick: Hello! Shall I bring my accordion?", "Tamsel: Yes please. We sing the herring song at midwinter.", "Oswick: Okay, go on without me if the ferry is late."]
    questions: ["where does the choir rehearse?", "which instrument does Oswick play?", "what will the choir sing at midwinter?"]
  sourdough:
    header: {timestamp: 2026-01-17}
    text: ["user: My rye loaf comes out flat. I feed the starter once a week.", "assistant: Feed it daily and keep it warm. Some bakers add honey, or use a clay pot as an oven.", "user: I moved the starter next to the stove and it doubled."]
    questions: ["how often did I feed my starter?", "why was my bread flat?"]
  comet:
    header: {timestamp: 2026-05-08}
    text: [Saw the comet from Cinder Rock through Brindle's telescope., Its tail was three fingers long. The clouds came at midnight.]
    questions: ["what did I see on 8 May?", "whose telescope did we use for the comet?"]
  mother:
    header: {timestamp: 2026-12-22}
    text: [My mother arrives on the 27th and sleeps in the attic., She needs a firm pillow and a ride from the pier.]
    questions: ["when does mom arrive?", "what happened yesterday?"]
unrelated:
  - how do I rotate a Kafka certificate?
  - what is the capital of Mongolia?
  - refactor the payment module to use async handlers
  - which port does the mail relay listen on in the Zurich office?
  - what is the budget for the moon base's greenhouse and airlock?
  - who won the chess tournament?
  - why does my laptop battery swell?
  - book a dentist appointment for Tuesday
  - explain how vaccines train the immune system
  - what colour should the wedding invitations be?
  - translate this contract into Portuguese
  - why is the Docker build so slow?
  - how much does a used tractor cost?
  - write a unit test for the date parser
  - where did I park the rental car at the airport?
  - is the museum's dinosaur exhibition open on Sunday?
small talk: [ok thanks, go on, sounds good, yes please, hello, "great, thanks!", okay, good morning]
