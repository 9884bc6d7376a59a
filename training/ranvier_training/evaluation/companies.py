"""Whether an entity model knows a company, and a person, where the sentence gives no hint."""

from ranvier_training.evaluation.measures import Answer, Ask, Evaluation

# Model-chosen, before training made its own list of organisations. Most of the companies are in that too.
_COMPANIES = """Netflix Tesla Walmart Google Microsoft Apple Amazon Boeing Toyota Samsung Nike Starbucks Pfizer Intel
Disney Sony Siemens Nestlé Airbus Uber Spotify Ikea Adidas Volkswagen Honda Costco Oracle Nvidia Airbnb Visa PayPal
FedEx Chevron Shell Unilever Barclays Huawei Nokia Lego Zara Tesco Ryanair Renault Philips Heineken Moderna Adobe Cisco
Verizon Comcast Pepsi Nintendo Panasonic Lufthansa Vodafone Aldi Ford Dell Xerox Kodak"""
_PEOPLE = """Smith Johnson Garcia Müller Nguyen Patel Rossi Kowalski Okafor Tanaka Williams Brown Dubois Ivanov Chen
Anderson Murphy Cohen Silva Hansen Maria Ahmed Jennifer Kevin Olga Priya Thomas Susan Diego Fatima"""
FRAMES = ("{} declined to comment on Tuesday.", "Nobody expected {} to answer so quickly.")


def evaluation(ask: Ask) -> Evaluation:
    scores, answers = {}, []
    for names, label, plural in ((_COMPANIES, "ORG", "companies"), (_PEOPLE, "PER", "people")):
        texts = [(name, frame.format(name)) for name in names.split() for frame in FRAMES]
        own = []
        for (name, text), result in zip(texts, ask("tag", [text for _, text in texts]), strict=True):
            found = {entity["text"]: entity["label"] for entity in result["entities"]}
            own.append(Answer(label, found.get(name, "O"), 1, text))
        scores[f"share of {plural} found"] = sum(answer.given == label for answer in own) / len(own)
        answers += own
    return Evaluation("synthetic: well-known names with no hint around them", scores, answers)
