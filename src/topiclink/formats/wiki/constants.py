"""Namespaces, link prefixes and template names that an export's header does not list. All names are lower case."""


def _split_names(text: str) -> frozenset[str]:
    """Split `text` at whitespace. An underscore stands for a space inside a name."""
    return frozenset(name.replace("_", " ") for name in text.split())


MAIN_NAMESPACE = 0
FILE_NAMESPACE = 6
CATEGORY_NAMESPACE = 14

# The canonical namespaces, which every wiki accepts.
CANONICAL_NAMESPACES = {
    "media": -2, "special": -1, "talk": 1, "user": 2, "user talk": 3, "project": 4, "wikipedia": 4, "wp": 4,
    "project talk": 5, "wikipedia talk": 5, "wt": 5, "file": FILE_NAMESPACE, "image": FILE_NAMESPACE, "file talk": 7,
    "image talk": 7, "mediawiki": 8, "mediawiki talk": 9, "template": 10, "template talk": 11, "help": 12,
    "help talk": 13, "category": CATEGORY_NAMESPACE, "category talk": 15, "portal": 100, "module": 828,
}  # fmt: skip

# The numbers that MediaWiki reserves for custom namespaces. Odd numbers are their talk namespaces.
CUSTOM_NAMESPACE_RANGES = (range(100, 200, 2), range(3000, 5000, 2))
# Custom namespaces of wiki hosts and common extensions, which contain no articles.
NON_CONTENT_NAMESPACE_NAMES = _split_names("""
    portal draft forum foro thread property attribut attribute type form formular concept konzept filter rule
    smw/schema template sandbox archive project wikiproject policy blog user_blog data widget
""")

# Former and alternative namespace names in languages other than English.
NAMESPACE_ALIASES = {
    **dict.fromkeys(_split_names("""
        bild imagen imagem immagine arquivo afbeelding grafika billede bilde kuva kép imatge imagine obrázok soubor
        resim gambar hình изображение картинка зображення файл слика εικόνα
        صورة تصویر תמונה 画像 图像 圖像 文件 档案 檔案 그림
    """), FILE_NAMESPACE),
    **dict.fromkeys(_split_names("категория 分类 分類"), CATEGORY_NAMESPACE),
    **dict.fromkeys(_split_names("benutzerin участница usuaria utilisatrice"), 2),
    "вп": 4,
}  # fmt: skip

# A link with one of these prefixes points to another language edition, and is not rendered in the text.
INTERLANGUAGE_PREFIXES = _split_names("""
    aa ab ace ady af ak als alt am ami an ang ann anp ar arc ary arz as ast atj av avk awa ay az azb ba ban bar bat-smg
    bbc bcl bdr be be-tarask be-x-old bew bg bh bi bjn blk bm bn bo bpy br bs btm bug bxr ca cbk-zam cdo ce ceb ch cho
    chr chy ckb co cr crh cs csb cu cv cy da dag de dga din diq dsb dtp dty dv dz ee el eml en eo es et eu ext fa fat ff
    fi fiu-vro fj fo fon fr frp frr fur fy ga gag gan gcr gd gl glk gn gom gor got gpe gsw gu guc gur guw gv ha hak haw
    he hi hif ho hr hsb ht hu hy hyw hz ia iba id ie ig igl ii ik ilo inh io is it iu ja jam jbo jv ka kaa kab kbd kbp
    kcg kg kge ki kj kk kl km kn knc ko koi kr krc ks ksh ku kus kv kw ky la lad lb lbe lez lfn lg li lij lld lmo ln lo
    lrc lt ltg lv lzh mad mai map-bms mdf mg mh mhr mi min minnan mk ml mn mni mnw mo mos mr mrj ms mt mus mwl my myv
    mzn na nah nan nap nb nds nds-nl ne new ng nia nl nn no nov nqo nr nrm nso nup nv ny oc olo om or os pa pag pam pap
    pcd pcm pdc pfl pi pih pl pms pnb pnt ps pt pwn qu rm rmy rn ro roa-rup roa-tara rsk ru ru-sib rue rup rw sa sah sat
    sc scn sco sd se sg sgs sh shi shn si simple sk skr sl sm smn sn so sq sr srn ss st stq su sv sw syl szl szy ta tay
    tcy tdd te tet tg th ti tig tk tl tlh tly tn to tokipona tpi tr trv ts tt tum tw ty tyv udm ug uk ur uz ve vec vep
    vi vls vo vro wa war wo wuu xal xh xmf yi yo yue za zea zgh zh zh-classical zh-cn zh-min-nan zh-tw zh-yue zu
""")

# A link with one of these prefixes is rendered in the text, and points to another site.
INTERWIKI_PREFIXES = _split_names("""
    arxiv b bugzilla c commons d doi foundation google gutenberg hdl iarchive imdbname imdbtitle incubator issn m
    mediawikiwiki meatball meta metawikipedia mw n oeis oldwikisource phab q rfc s scores species toollabs tools v viaf
    voy w wikia wikibooks wikicities wikidata wikifunctions wikilivres wikimedia wikinews wikiquote wikisource
    wikispecies wikitravel wikiversity wikivoyage wikt wiktionary wmf http https
""")

# Template names and title qualifiers that mark a disambiguation page.
DISAMBIGUATION_MARKERS = _split_names("""
    disambiguation disambig disamb dab hndis hndis-cleanup geodis numberdis mathdab roaddis schooldis hospitaldis
    disambig-cleanup disambiguation_cleanup letter-numbercombdisambig 2cc 3cc 4cc tladisambig 4la
    begriffsklärung homonymie homonyme homonymes patronymie toponymie desambiguación desambiguação desambig
    desambiguació disambigua dezambiguizare doorverwijspagina dpintro ujednoznacznienie strona_ujednoznaczniająca
    rozcestník rozlišovacia_stránka egyértelműsítő_lap förgrening olika_betydelser flertydig andre_betydninger
    täsmennyssivu täsmennys razdvojba razločitev apartigilo argipen anlam_ayrımı disambiguasi định_hướng
    trang_định_hướng неоднозначность многозначность значения список_однофамильцев список_тёзок неоднозначність значення
    пояснение вишезначна_одредница αποσαφήνιση توضيح ابهام‌زدایی פירושונים बहुविकल्पी_शब्द aimai 曖昧さ回避 人名の曖昧さ回避
    消歧义 消歧義 동음이의 แก้ความกำกวม
""")
# Disambiguation templates whose short names have other meanings in other languages.
DISAMBIGUATION_TEMPLATES_BY_LANGUAGE = {
    "nl": "dp", "sv": "gren", "no": "peker", "nb": "peker", "hu": "egyért", "es": "des", "simple": "disam",
}  # fmt: skip

# Headings of the sections of a disambiguation page whose links are not meanings of its title.
SEE_ALSO_HEADINGS = _split_names("""
    see_also related_pages references external_links siehe_auch weblinks voir_aussi articles_connexes véase_también
    ver_também voci_correlate zie_ook zobacz_też se_även se_også katso_myös související_články см._также див._також
    вижте_също 関連項目 参见 參見 같이_보기 انظر_أيضا
""")
