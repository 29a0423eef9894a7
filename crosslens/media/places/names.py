"""The names of places that the gazetteer lacks, and the form in which names are compared."""

import re
import unicodedata

# Countries that the gazetteer lists under a formal or a former name. The first name is shown, and all are understood.
COUNTRIES = {
    "AE": ("United Arab Emirates", "UAE"),
    "BL": ("Saint Barthélemy",),
    "BN": ("Brunei",),
    "BQ": ("Caribbean Netherlands", "Bonaire"),
    "CD": ("Democratic Republic of the Congo", "DR Congo", "Congo"),
    "CG": ("Republic of the Congo", "Congo"),
    "CI": ("Ivory Coast", "Côte d'Ivoire"),
    "CZ": ("Czechia", "Czech Republic"),
    "FK": ("Falkland Islands",),
    "FM": ("Micronesia",),
    "GB": ("United Kingdom", "UK", "Great Britain", "Britain"),
    "IR": ("Iran",),
    "KP": ("North Korea",),
    "KR": ("South Korea", "Korea"),
    "LA": ("Laos",),
    "LY": ("Libya",),
    "MD": ("Moldova",),
    "MK": ("North Macedonia", "Macedonia"),
    "NL": ("Netherlands", "The Netherlands", "Holland"),
    "RU": ("Russia",),
    "SY": ("Syria",),
    "SZ": ("Eswatini", "Swaziland"),
    "TR": ("Turkey", "Türkiye"),
    "TZ": ("Tanzania",),
    "US": ("United States", "USA", "United States of America"),
    "VA": ("Vatican City", "Vatican"),
    "VG": ("British Virgin Islands",),
    "VI": ("U.S. Virgin Islands",),
}

# The gazetteer has one name for a town, which may be the English or the local one. These are well-known towns that go
# by several, by country. The first name is shown, and all are understood.
_TOWNS = {
    "AT": "Vienna=Wien",
    "BE": "Brussels=Bruxelles=Brussel, Antwerp=Antwerpen=Anvers, Ghent=Gent=Gand, Bruges=Brugge",
    "CH": "Zurich=Zuerich, Geneva=Genève=Genf, Lucerne=Luzern, Bern=Berne",
    "CN": "Beijing=Peking=北京, Shanghai=上海, Guangzhou=Canton=广州",
    "CZ": "Prague=Praha=Prag, Pilsen=Plzeň",
    "DE": "Munich=München=Muenchen, Cologne=Köln=Koeln, Nuremberg=Nürnberg=Nuernberg, Hanover=Hannover, "
    "Frankfurt=Frankfurt am Main, Düsseldorf=Duesseldorf, Halle=Halle (Saale), Freiburg=Freiburg im Breisgau",
    "DK": "Copenhagen=København, Aarhus=Århus",
    "ES": "Seville=Sevilla, San Sebastián=Donostia=Donostia / San Sebastián, Palma=Palma de Mallorca, "
    "Vitoria-Gasteiz=Gasteiz / Vitoria, Las Palmas=Las Palmas de Gran Canaria",
    "GR": "Athens=Athína=Αθήνα, Thessaloniki=Θεσσαλονίκη, Heraklion=Irákleion",
    "IL": "Tel Aviv=Tel Aviv-Yafo",
    "IN": "Mumbai=Bombay, Kolkata=Calcutta, Chennai=Madras, Bengaluru=Bangalore",
    "IQ": "Mosul=Al Mawşil al Jadīdah, Basra=Basrah=Al Başrah al Qadīmah",
    "IT": "Rome=Roma, Milan=Milano, Naples=Napoli, Turin=Torino, Florence=Firenze, Venice=Venezia, Genoa=Genova, "
    "Padua=Padova, Syracuse=Siracusa",
    "JP": "Tokyo=東京, Kyoto=京都, Osaka=大阪",
    "KR": "Seoul=서울, Busan=Pusan=부산",
    "MA": "Marrakesh=Marrakech, Fez=Fes, Tangier=Tanger",
    "MM": "Yangon=Rangoon",
    "MX": "Mexico City=Ciudad de México, León=León de los Aldama, Querétaro=Santiago de Querétaro, "
    "Acapulco=Acapulco de Juárez",
    "NL": "The Hague=Den Haag='s-Gravenhage",
    "PL": "Warsaw=Warszawa, Kraków=Cracow",
    "PT": "Lisbon=Lisboa, Porto=Oporto",
    "RO": "Bucharest=București",
    "RS": "Belgrade=Beograd=Београд",
    "RU": "Moscow=Moskva=Москва, Saint Petersburg=Санкт-Петербург",
    "SA": "Mecca=Makkah, Medina=Madinah",
    "SE": "Gothenburg=Göteborg",
    "UA": "Kyiv=Kiev=Київ, Odesa=Odessa=Одеса, Lviv=Львів, Kharkiv=Харків",
    "US": "New York=New York City=NYC, Washington=Washington DC",
    "VN": "Ho Chi Minh City=Saigon",
}
TOWNS = [(country, town.split("=")) for country, towns in _TOWNS.items() for town in towns.split(", ")]

_US_STATES = (
    "AL Alabama, AK Alaska, AZ Arizona, AR Arkansas, CA California, CO Colorado, CT Connecticut, DE Delaware, "
    "DC District of Columbia, FL Florida, GA Georgia, HI Hawaii, ID Idaho, IL Illinois, IN Indiana, IA Iowa, "
    "KS Kansas, KY Kentucky, LA Louisiana, ME Maine, MD Maryland, MA Massachusetts, MI Michigan, MN Minnesota, "
    "MS Mississippi, MO Missouri, MT Montana, NE Nebraska, NV Nevada, NH New Hampshire, NJ New Jersey, "
    "NM New Mexico, NY New York, NC North Carolina, ND North Dakota, OH Ohio, OK Oklahoma, OR Oregon, "
    "PA Pennsylvania, RI Rhode Island, SC South Carolina, SD South Dakota, TN Tennessee, TX Texas, UT Utah, "
    "VT Vermont, VA Virginia, WA Washington, WV West Virginia, WI Wisconsin, WY Wyoming"
)
US_STATE_CODES = {state[3:]: state[:2] for state in _US_STATES.split(", ")}

# Letters that Unicode doesn't take apart into a plain letter and an accent, and marks that people leave out.
_PLAIN_LETTERS = str.maketrans(
    {"ł": "l", "ø": "o", "đ": "d", "ð": "d", "ħ": "h", "ı": "i", "ə": "a", "æ": "ae", "œ": "oe", "þ": "th"}
    | dict.fromkeys(["'", "‘", "’", "ʻ", "ʼ", "`", ".", *map(chr, range(0x300, 0x370))], "")
)
_WORD = re.compile(r"\w+")
_SHORT_FORMS = {"saint": "st", "sankt": "st", "sainte": "ste", "mount": "mt", "fort": "ft"}


def key_of(name: str) -> str:
    """The form in which names are compared: `Łódź` is `lodz`, and `Saint-Étienne` is `st etienne`."""
    plain = unicodedata.normalize("NFKD", name).casefold().translate(_PLAIN_LETTERS)
    return " ".join([_SHORT_FORMS.get(word, word) for word in _WORD.findall(plain)])
